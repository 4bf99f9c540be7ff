package command

const latencyNote = "As in Redis with its latency monitor off. Use SLOWLOG and the metrics."

var (
	slowLogCommand = &Spec{Name: "slowlog", Arity: -2, Kind: Connection, Summary: "Read this node's record of slow commands.", Subcommands: []*Spec{
		{Name: "slowlog|get", Arity: -2, Syntax: "[count]", Summary: "Return the latest entries: 10, or count, or all for -1.",
			Note: "Pipelined commands are timed as one batch, whose entry shows the first of them. The time includes the wait for replicas."},
		{Name: "slowlog|len", Arity: 2, Summary: "Count the entries."},
		{Name: "slowlog|reset", Arity: 2, Summary: "Drop the entries."},
		{Name: "slowlog|help", Arity: 2, Summary: "List the subcommands."},
	}}

	latencyCommand = &Spec{Name: "latency", Arity: -2, Kind: Connection, Summary: "Read the latency monitor, which is always off.", Subcommands: []*Spec{
		{Name: "latency|latest", Arity: 2, Summary: "Return each event's latest spike.", Note: latencyNote},
		{Name: "latency|history", Arity: 3, Syntax: "event", Summary: "Return an event's spikes.", Note: "As LATENCY LATEST."},
		{Name: "latency|reset", Arity: -2, Syntax: "[event ...]", Summary: "Forget spikes.", Note: "As LATENCY LATEST."},
		{Name: "latency|help", Arity: 2, Summary: "List the subcommands."},
	}}
)
