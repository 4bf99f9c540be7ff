package server

import (
	"slices"
	"strings"

	"dynonode/internal/command"
	"dynonode/internal/glob"
	"dynonode/internal/resp"
)

// lookupFull also finds a subcommand by a name like "client|id".
func lookupFull(name []byte) *command.Spec {
	parent, sub, isSub := strings.Cut(string(name), "|")
	spec := command.Lookup([]byte(parent))
	if spec != nil && isSub {
		return spec.Subcommand([]byte(sub))
	}
	return spec
}

// named returns the command for each name, nil if it has none, or else the table.
func named(names [][]byte) []*command.Spec {
	if len(names) == 0 {
		return slices.Clone(command.All())
	}
	specs := make([]*command.Spec, len(names))
	for i, name := range names {
		specs[i] = lookupFull(name)
	}
	return specs
}

func (c *conn) commandAll([][]byte)       { c.describeCommands(command.All()) }
func (c *conn) commandCount([][]byte)     { c.replyInt(int64(len(command.All()))) }
func (c *conn) commandInfo(args [][]byte) { c.describeCommands(named(args[2:])) }

func (c *conn) describeCommands(specs []*command.Spec) {
	c.replyArray(len(specs))
	for _, spec := range specs {
		if spec == nil {
			c.replyNull()
			continue
		}
		c.replyArray(10)
		c.replyString(spec.Name)
		c.replyInt(int64(spec.Arity))
		c.replyStatusSet(spec.RedisFlags()...)
		c.replyInt(int64(spec.Keys.First))
		c.replyInt(int64(spec.Keys.Last))
		c.replyInt(int64(spec.Keys.Step))
		c.replyStatusSet(spec.Categories()...)
		c.replySet(0) // tips
		c.describeKeys(spec)
		c.describeCommands(spec.Subcommands)
		c.drainText()
	}
}

func (c *conn) replyStatusSet(members ...string) {
	c.replySet(len(members))
	for _, member := range members {
		c.replyStatus(member)
	}
}

// describeKeys gives the range that is fixed, if any. Other keys are "unknown", which
// tells a client to ask COMMAND GETKEYS.
func (c *conn) describeKeys(spec *command.Spec) {
	var searches []func(*command.Spec)
	if spec.Keys.First > 0 {
		searches = append(searches, c.describeKeyRange)
	}
	if spec.MovableKeys() {
		searches = append(searches, c.describeUnknownKeys)
	}
	access := "RO"
	if spec.MayWrite() {
		access = "RW"
	}
	c.replySet(len(searches))
	for _, describe := range searches {
		c.replyMap(3)
		c.replyString("flags")
		c.replyStatusSet(access)
		describe(spec)
	}
}

func (c *conn) describeUnknownKeys(*command.Spec) {
	c.replyKeySearch("begin_search", "unknown", 0)
	c.replyKeySearch("find_keys", "unknown", 0)
}

func (c *conn) describeKeyRange(spec *command.Spec) {
	last := spec.Keys.Last
	if last > 0 {
		last -= spec.Keys.First
	}
	c.replyKeySearch("begin_search", "index", 1)
	c.replyIntField("index", int64(spec.Keys.First))
	c.replyKeySearch("find_keys", "range", 3)
	c.replyIntField("lastkey", int64(last))
	c.replyIntField("keystep", int64(spec.Keys.Step))
	c.replyIntField("limit", 0)
}

// replyKeySearch opens a step of a key specification. Its fields are to follow.
func (c *conn) replyKeySearch(step, method string, fields int) {
	c.replyString(step)
	c.replyMap(2)
	c.replyField("type", method)
	c.replyString("spec")
	c.replyMap(fields)
}

func (c *conn) commandDocs(args [][]byte) {
	c.documentCommands(slices.DeleteFunc(named(args[2:]), func(spec *command.Spec) bool { return spec == nil }))
}

func (c *conn) documentCommands(specs []*command.Spec) {
	c.replyMap(len(specs))
	for _, spec := range specs {
		c.replyString(spec.Name)
		c.replyMap(3 + min(len(spec.Subcommands), 1))
		c.replyField("summary", spec.Summary)
		c.replyField("group", spec.Group)
		c.replyString("arguments")
		c.documentArguments(spec.Arguments())
		if len(spec.Subcommands) > 0 {
			c.replyString("subcommands")
			c.documentCommands(spec.Subcommands)
		}
		c.drainText()
	}
}

func (c *conn) documentArguments(arguments []command.Argument) {
	c.replyArray(len(arguments))
	for _, argument := range arguments {
		c.replyMap(3)
		c.replyField("name", argument.Text)
		c.replyField("type", "string")
		c.replyString("flags")
		if argument.Optional {
			c.replyStatusSet("optional")
		} else {
			c.replyStatusSet()
		}
	}
}

func (c *conn) commandList(args [][]byte) {
	pick := commandFilter(args[2:])
	if pick == nil {
		c.fail(command.SyntaxError)
		return
	}
	var names []string
	for spec := range command.Rows() {
		if pick(spec) {
			names = append(names, spec.Name)
		}
	}
	c.replyStrings(names...)
}

// commandFilter returns nil if the options make no sense.
func commandFilter(options [][]byte) func(*command.Spec) bool {
	if len(options) == 0 {
		return func(*command.Spec) bool { return true }
	}
	if len(options) != 3 || !resp.Is(options[0], "filterby") {
		return nil
	}
	switch by, value := options[1], resp.AppendLower(nil, options[2]); {
	case resp.Is(by, "module"):
		return func(*command.Spec) bool { return false }
	case resp.Is(by, "aclcat"):
		return func(spec *command.Spec) bool { return slices.Contains(spec.Categories(), "@"+string(value)) }
	case resp.Is(by, "pattern"):
		return func(spec *command.Spec) bool { return glob.Match(value, []byte(spec.Name)) }
	}
	return nil
}

func (c *conn) commandGetKeys(args [][]byte) {
	args = args[2:]
	switch spec := command.Lookup(args[0]); {
	case spec == nil:
		c.fail("ERR Invalid command specified")
	case !spec.HasKeys():
		c.fail("ERR The command has no key arguments")
	case !spec.ArityOK(len(args)):
		c.fail("ERR Invalid number of arguments specified for command")
	default:
		c.replyKeyNames(spec, args)
	}
}

func (c *conn) replyKeyNames(spec *command.Spec, args [][]byte) {
	names := slices.Collect(spec.KeyNames(args))
	if len(names) == 0 {
		c.fail("ERR Invalid arguments specified for command")
		return
	}
	c.replyArray(len(names))
	for _, name := range names {
		c.replyBulk(name)
	}
}

func (c *conn) help(args [][]byte) {
	subcommands := command.Lookup(args[0]).Subcommands
	c.replyArray(2 * len(subcommands))
	for _, sub := range subcommands {
		c.replyStatus(sub.Usage())
		c.replyStatus("    " + sub.Summary)
	}
}
