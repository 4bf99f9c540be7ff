package command

var clusterCommands = []*Spec{
	{Name: "dyno.consistency", Arity: -1, Kind: Connection, Flags: Fast,
		Syntax: "[READ level] [WRITE level]", Summary: "Set the connection's consistency levels or, alone, show them.", Note: "Not in Redis."},
	{Name: "dyno.replicas", Arity: 2, Kind: Connection, Flags: Fast,
		Syntax: "key", Summary: "Name a key's replicas, steward first.", Note: "Not in Redis."},
	{Name: "dyno.local", Arity: -2, Kind: Keyspace,
		Syntax: "command [arg ...]", Summary: "Run a read, SCAN, KEYS, RANDOMKEY or DBSIZE on this node's own copy, with no repair.", Note: "Not in Redis."},
}
