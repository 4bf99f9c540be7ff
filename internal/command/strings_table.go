package command

const (
	expiryOptions = "EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds"

	counterNote = "Increments made apart all count, so their sum can pass 64 bits. GET then shows the wide number."
	patchNote   = "Replicates a value of up to 16 KiB whole, and of a longer one mostly just the changed parts. Of two made apart, one is lost: see [how they merge](consistency.md#how-writes-made-apart-merge)."
)

var stringCommands = []*Spec{
	{Name: "get", Arity: 2, Keys: oneKey, Kind: Read, Flags: Fast | Bulky, run: get,
		Syntax: "key", Summary: "Return a key's value."},
	{Name: "set", Arity: -3, Keys: oneKey, Kind: Put, Flags: Grows | Bulky, run: set, kindOf: kindOfSet,
		Syntax: "key value [NX|XX|IFEQ old-value] [GET] [" + expiryOptions + "|KEEPTTL]", Summary: "Store a value.",
		Note: "An update with NX, XX, IFEQ, GET or KEEPTTL. IFEQ is as in Valkey 8.1."},
	{Name: "setnx", Arity: 3, Keys: oneKey, Kind: Update, Flags: Grows | Fast, run: msetNX,
		Syntax: "key value", Summary: "Store a value if the key is absent."},
	{Name: "setex", Arity: 4, Keys: oneKey, Kind: Put, Flags: Grows, run: setExpiring(inSeconds),
		Syntax: "key seconds value", Summary: "Store a value for some seconds."},
	{Name: "psetex", Arity: 4, Keys: oneKey, Kind: Put, Flags: Grows, run: setExpiring(inMillis),
		Syntax: "key milliseconds value", Summary: "Store a value for some milliseconds."},
	{Name: "getset", Arity: 3, Keys: oneKey, Kind: Update, Flags: Grows | Fast | Bulky | Fetches, run: getSet,
		Syntax: "key value", Summary: "Store a value and return the old one."},
	{Name: "getdel", Arity: 2, Keys: oneKey, Kind: Update, Flags: Fast | Bulky | Fetches, run: getDel,
		Syntax: "key", Summary: "Return a value and delete its key."},
	{Name: "delifeq", Arity: 3, Keys: oneKey, Kind: Update, Flags: Fast | AfterUpgrade, run: delIfEqual,
		Syntax: "key value", Summary: "Delete a key if it has this value.", Note: "As in Valkey 9.0."},
	{Name: "getex", Arity: -2, Keys: oneKey, Kind: Update, Flags: Fast | Bulky | Fetches, run: getEx,
		Syntax: "key [" + expiryOptions + "|PERSIST]", Summary: "Return a value and change its expiry."},
	{Name: "mget", Arity: -2, Keys: everyKey, Kind: Read, Flags: Fast | Bulky, run: mget, join: joinValues,
		Syntax: "key [key ...]", Summary: "Return the values of several keys."},
	{Name: "mset", Arity: -3, Keys: keyValues, Kind: Put, Flags: Grows, run: mset, join: joinOKs,
		Syntax: "key value [key value ...]", Summary: "Store several values."},
	{Name: "msetnx", Arity: -3, Keys: keyValues, Kind: Update, Flags: Grows, run: msetNX,
		Syntax: "key value [key value ...]", Summary: "Store several values if all the keys are absent."},
	{Name: "append", Arity: 3, Keys: oneKey, Kind: Update, Flags: Grows | Fast | ReadsFewBytes, run: appendValue,
		Syntax: "key value", Summary: "Add bytes to the end of a value.", Note: patchNote},
	{Name: "setrange", Arity: 4, Keys: oneKey, Kind: Update, Flags: Grows | ReadsFewBytes, run: setRange,
		Syntax: "key offset value", Summary: "Overwrite part of a value.", Note: patchNote},
	{Name: "getrange", Arity: 4, Keys: oneKey, Kind: Read, Flags: Bulky | ReadsSpan, run: getRange,
		Syntax: "key start end", Summary: "Return part of a value."},
	{Name: "substr", Arity: 4, Keys: oneKey, Kind: Read, Flags: Bulky | ReadsSpan, run: getRange,
		Syntax: "key start end", Summary: "The old name of GETRANGE."},
	{Name: "strlen", Arity: 2, Keys: oneKey, Kind: Read, Flags: Fast | ReadsFewBytes, run: strlen,
		Syntax: "key", Summary: "Return a value's length."},
	{Name: "lcs", Arity: -3, Keys: twoKeys, Kind: Read, Flags: Bulky, run: lcs,
		Syntax: "key1 key2 [LEN] [IDX] [MINMATCHLEN length] [WITHMATCHLEN]", Summary: "Find the longest common subsequence of two values."},
	{Name: "incr", Arity: 2, Keys: oneKey, Kind: Update, Flags: Grows | Fast, run: incr,
		Syntax: "key", Summary: "Add one to a counter.", Note: counterNote},
	{Name: "decr", Arity: 2, Keys: oneKey, Kind: Update, Flags: Grows | Fast, run: decr,
		Syntax: "key", Summary: "Take one from a counter.", Note: "As INCR."},
	{Name: "incrby", Arity: 3, Keys: oneKey, Kind: Update, Flags: Grows | Fast, run: incrBy,
		Syntax: "key increment", Summary: "Add an integer to a counter.", Note: "As INCR."},
	{Name: "decrby", Arity: 3, Keys: oneKey, Kind: Update, Flags: Grows | Fast, run: decrBy,
		Syntax: "key decrement", Summary: "Take an integer from a counter.", Note: "As INCR."},
	{Name: "incrbyfloat", Arity: 3, Keys: oneKey, Kind: Update, Flags: Grows | Fast, run: incrByFloat,
		Syntax: "key increment", Summary: "Add a floating-point number to a counter.",
		Note: "Rounds as Redis does on x86-64, on every machine. Increments made apart are added exactly."},
}
