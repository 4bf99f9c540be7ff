package command

var hyperLogLogCommands = []*Spec{
	{Name: "pfadd", Arity: -2, Keys: oneKey, Kind: Update, Flags: Grows | Fast, run: pfAdd,
		Syntax: "key [element ...]", Summary: "Add elements to a HyperLogLog.",
		Note: "Each register is stored as an element. String commands see Redis's dense form, of 12,304 bytes, however few are set."},
	{Name: "pfcount", Arity: -2, Keys: everyKey, Kind: Read, run: pfCount,
		Syntax: "key [key ...]", Summary: "Estimate the number of distinct elements in the union.",
		Note: "Neither keeps nor trusts a cached count: it reads every register that is set."},
	{Name: "pfmerge", Arity: -2, Keys: everyKey, Kind: Update, Flags: Grows, run: pfMerge,
		Syntax: "destination [source ...]", Summary: "Add HyperLogLogs to another."},
}
