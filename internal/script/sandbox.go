package script

import (
	lua "github.com/yuin/gopher-lua"
)

const readOnlyError = "Attempt to modify a readonly table"

type functions = map[string]lua.LGFunction

// openLibraries builds all that a script can reach.
func (m *machine) openLibraries() {
	L := m.root
	L.Push(L.NewFunction(lua.OpenCoroutine))
	L.Call(0, 1)
	stockCoroutines := L.ToTable(-1)
	L.Pop(1)

	m.null = L.NewUserData()
	m.globals = m.library(m.baseFunctions())
	m.globals.RawSetString("_VERSION", lua.LString("Lua 5.1"))
	for name, library := range map[string]*lua.LTable{
		"_G": m.globals, "coroutine": m.library(m.coroutineFunctions(stockCoroutines)), "math": m.mathLibrary(),
		"string": m.library(m.stringFunctions()), "table": m.library(m.tableFunctions()), "bit": m.library(bitFunctions()),
		"cjson": m.jsonLibrary(&m.json), "cmsgpack": m.msgpackLibrary(), "struct": m.library(m.structFunctions()), "redis": m.redisLibrary(),
	} {
		m.globals.RawSetString(name, m.readOnly(library))
	}

	for _, sample := range []lua.LValue{lua.LNil, lua.LTrue, lua.LNumber(0), L.NewFunction(nil), L, m.null} {
		L.SetMetatable(sample, m.library(typeErrors()))
	}
	ofStrings := L.SetFuncs(m.library(typeErrors()), stringArithmetic())
	ofStrings.RawSetString("__index", m.globals.RawGetString("string"))
	ofStrings.RawSetString("__metatable", m.readOnly(tableWith(L, "__index", m.globals.RawGetString("string"))))
	L.SetMetatable(lua.LString(""), ofStrings)

	missing := m.library(functions{"__index": func(L *lua.LState) int {
		return raise(L, "Script attempted to access nonexistent global variable '%s'", display(L.Get(2)))
	}})
	// The rewriter's functions lie behind the globals, so that pairs(_G) does not list them.
	syntax := L.SetFuncs(L.NewTable(), m.syntaxFunctions())
	syntax.Metatable = missing
	m.globals.Metatable = tableWith(L, "__index", syntax)
	L.Env = m.globals.RawGetString("_G").(*lua.LTable)
	m.openLibraryGlobals(missing)
}

// showGlobals changes the globals of all code.
func (m *machine) showGlobals(globals *lua.LTable) {
	m.shown = globals
	m.root.Env.Metatable.(*lua.LTable).RawSetString("__index", globals)
}

// library returns a table of functions. Each has its name as an upvalue, for argError.
func (m *machine) library(fns functions) *lua.LTable {
	t := m.root.CreateTable(0, len(fns))
	for name, fn := range fns {
		t.RawSetString(name, m.root.NewClosure(fn, lua.LString(name)))
	}
	return t
}

// readOnly returns a view of t: an empty table that reads from t and refuses writes.
func (m *machine) readOnly(t *lua.LTable) *lua.LTable {
	meta := m.library(functions{"__newindex": func(L *lua.LState) int { return raise(L, readOnlyError) }})
	meta.RawSetString("__index", t)
	meta.RawSetString("__metatable", lua.LFalse)
	view := m.root.NewTable()
	view.Metatable = meta
	m.behind[view] = t
	return view
}

// readable returns a table argument for reading without metamethods.
func (m *machine) readable(L *lua.LState, n int) *lua.LTable {
	t := tableArg(L, n)
	if t.Metatable != lua.LNil && m.behind[t] != nil {
		return m.behind[t]
	}
	return t
}

// writable returns a table argument for writing without metamethods.
func (m *machine) writable(L *lua.LState, n int) *lua.LTable {
	t := tableArg(L, n)
	if m.readable(L, n) != t {
		raise(L, readOnlyError)
	}
	return t
}
