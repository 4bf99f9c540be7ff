package command

var (
	oneKey          = KeyRange{1, 1, 1}
	twoKeys         = KeyRange{1, 2, 1}
	everyKey        = KeyRange{1, -1, 1}
	keyValues       = KeyRange{1, -1, 2}
	keyOfSubcommand = KeyRange{2, 2, 1}
	keysThenTimeout = KeyRange{1, -2, 1}
)

// table is the commands by group, in the order of the reference page.
var table = []struct {
	name  string
	specs []*Spec
}{
	{"string", stringCommands},
	{"bitmap", bitmapCommands},
	{"hyperloglog", hyperLogLogCommands},
	{"hash", hashCommands},
	{"list", listCommands},
	{"set", setCommands},
	{"sorted-set", sortedSetCommands},
	{"geo", geoCommands},
	{"stream", streamCommands},
	{"generic", keyCommands},
	{"server", serverCommands},
	{"connection", connectionCommands},
	{"transactions", transactionCommands},
	{"scripting", scriptCommands},
	{"pubsub", pubSubCommands},
	{"cluster", clusterCommands},
}
