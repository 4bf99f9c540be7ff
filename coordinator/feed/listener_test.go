package feed

import (
	"testing"

	"dynonode/coordinator/paxos"
	"dynonode/ring"
)

func TestAChangeOfStewardEndsTheFeedOnlyIfAReplicaWasUnheard(t *testing.T) {
	var id paxos.GroupID
	under := func(steward ring.NodeID, partlyHeard ...paxos.GroupID) coverage {
		return coverage{complete: true, ballots: map[paxos.GroupID]paxos.Ballot{id: {Node: steward}}, partlyHeard: partlyHeard}
	}
	for name, row := range map[string]struct {
		earlier, later coverage
		want           bool
	}{
		"all were heard":         {under(1), under(2), true},
		"the steward has stayed": {under(1, id), under(1, id), true},
		"one was unheard":        {under(1, id), under(2), false},
	} {
		if got := row.later.continues(row.earlier); got != row.want {
			t.Errorf("%s: continues is %v", name, got)
		}
	}
}
