// Package script runs Lua scripts as Redis does.
package script

// Engine keeps a node's scripts.
type Engine struct{}
