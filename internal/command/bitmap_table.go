package command

var bitmapCommands = []*Spec{
	{Name: "setbit", Arity: 4, Keys: oneKey, Kind: Update, Flags: Grows | ReadsFewBytes, run: setBit,
		Syntax: "key offset value", Summary: "Set or clear one bit of a string.",
		Note: "Replicates that bit only, and nothing if it has the value already. Each bit written is stored as an element, until the string is next written whole."},
	{Name: "getbit", Arity: 3, Keys: oneKey, Kind: Read, Flags: Fast | ReadsFewBytes, run: getBit,
		Syntax: "key offset", Summary: "Return one bit of a string."},
	{Name: "bitcount", Arity: -2, Keys: oneKey, Kind: Read, run: bitCount,
		Syntax: "key [start end [BYTE|BIT]]", Summary: "Count the bits that are set."},
	{Name: "bitpos", Arity: -3, Keys: oneKey, Kind: Read, run: bitPos,
		Syntax: "key bit [start] [end [BYTE|BIT]]", Summary: "Find the first bit that is set, or clear."},
	{Name: "bitop", Arity: -4, Keys: KeyRange{2, -1, 1}, Kind: Update, Flags: Grows, run: bitOp,
		Syntax: "AND|OR|XOR|NOT destination key [key ...]", Summary: "Combine strings bit by bit, and store the result.", Note: "Replicates the whole value. Of two made apart, the later wins."},
	{Name: "bitfield", Arity: -2, Keys: oneKey, Kind: Read, Flags: Grows | ReadsFewBytes, run: bitfield, kindOf: kindOfBitfield,
		Syntax:  "key [GET type offset|SET type offset value|INCRBY type offset increment|OVERFLOW WRAP|SAT|FAIL ...]",
		Summary: "Read and write integers of any width in a string.",
		Note:    "An update with SET or INCRBY. Of two writes to a field made apart, the later wins: increments do not add up."},
	{Name: "bitfield_ro", Arity: -2, Keys: oneKey, Kind: Read, Flags: Fast | ReadsFewBytes, run: bitfieldReadOnly,
		Syntax: "key [GET type offset ...]", Summary: "Read integers of any width in a string."},
}
