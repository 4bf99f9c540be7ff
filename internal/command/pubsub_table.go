package command

const (
	subscribeNote = "Not allowed in a transaction."
	publishNote   = "Reaches every data centre, but waits for and counts the subscribers of this one only."
	censusNote    = "Covers the nodes in reach, in every data centre."
)

var pubSubCommands = []*Spec{
	{Name: "subscribe", Arity: -2, Kind: Connection, Flags: NoMulti,
		Syntax: "channel [channel ...]", Summary: "Listen to channels.", Note: subscribeNote},
	{Name: "unsubscribe", Arity: -1, Kind: Connection, Flags: NoMulti,
		Syntax: "[channel ...]", Summary: "Stop listening to some channels, or to all.", Note: subscribeNote},
	{Name: "psubscribe", Arity: -2, Kind: Connection, Flags: NoMulti,
		Syntax: "pattern [pattern ...]", Summary: "Listen to the channels that match patterns.", Note: subscribeNote},
	{Name: "punsubscribe", Arity: -1, Kind: Connection, Flags: NoMulti,
		Syntax: "[pattern ...]", Summary: "Stop listening to some patterns, or to all.", Note: subscribeNote},
	{Name: "ssubscribe", Arity: -2, Keys: everyKey, Kind: Connection, Flags: NoMulti,
		Syntax: "shardchannel [shardchannel ...]", Summary: "Listen to shard channels.", Note: "Any node takes any channel. " + subscribeNote},
	{Name: "sunsubscribe", Arity: -1, Keys: everyKey, Kind: Connection, Flags: NoMulti,
		Syntax: "[shardchannel ...]", Summary: "Stop listening to some shard channels, or to all.", Note: subscribeNote},
	{Name: "publish", Arity: 3, Kind: Broadcast, Flags: Fast,
		Syntax: "channel message", Summary: "Send a message to a channel's subscribers.", Note: publishNote},
	{Name: "spublish", Arity: 3, Keys: oneKey, Kind: Broadcast, Flags: Fast,
		Syntax: "shardchannel message", Summary: "Send a message to a shard channel's subscribers.", Note: "As PUBLISH."},
	{Name: "pubsub", Arity: -2, Kind: Broadcast, Summary: "Describe the cluster's subscriptions.", Subcommands: []*Spec{
		{Name: "pubsub|channels", Arity: -2, Syntax: "[pattern]", Summary: "List the channels that have subscribers.", Note: censusNote},
		{Name: "pubsub|numsub", Arity: -2, Syntax: "[channel ...]", Summary: "Count the subscribers of channels.", Note: censusNote},
		{Name: "pubsub|numpat", Arity: 2, Summary: "Count the patterns that have subscribers.", Note: censusNote},
		{Name: "pubsub|shardchannels", Arity: -2, Syntax: "[pattern]", Summary: "List the shard channels that have subscribers.", Note: censusNote},
		{Name: "pubsub|shardnumsub", Arity: -2, Syntax: "[shardchannel ...]", Summary: "Count the subscribers of shard channels.", Note: censusNote},
		{Name: "pubsub|help", Arity: 2, Summary: "List the subcommands."},
	}},
}
