package gossip

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"dynonode/gossip/roster"
	"dynonode/internal/peer"
	"dynonode/internal/wait"
)

// takenFor is how many heartbeat periods a name must stay taken before the node gives
// up. One that was wiped may start before its old self has been missed.
const takenFor = 6

var errNameTaken = errors.New("a node of that name is running in the cluster: give this one another --name")

// joiner makes the local node a member: of a new cluster, or of the one that its seeds are in.
type joiner struct {
	cfg        *Config
	membership *membership
	consensus  *consensus
	seeds      *seeds
	addresses  *addressBook
	mesh       *mesh

	round   uint64 // of the roster's Paxos
	trouble atomic.Pointer[error]
	// silent has the seeds that gave no answer, and otherSecret the reason if that is their secret.
	silent      atomic.Pointer[[]string]
	otherSecret atomic.Pointer[error]
}

// problem says why the node is not a member yet, or is "".
func (j *joiner) problem() string {
	trouble := j.trouble.Load()
	if trouble == nil || j.membership.admitted() {
		return ""
	}
	return fmt.Sprintf("%s is waiting to join the cluster: %v", j.cfg.Name, *trouble)
}

// join returns nil once the node is a member. An error means that it must not go on.
func (j *joiner) join(ctx context.Context) error {
	complain := wait.Warning(j.cfg.Logger, "waiting to join the cluster")
	started := time.Now()
	var taken time.Duration // for how long the seeds have said without a break that the name is in use
	for _, addr := range j.membership.gossipAddresses() {
		j.seeds.addLead(addr)
	}
	for pause := 20 * time.Millisecond; !j.membership.admitted(); pause = min(pause+pause/4, seedPause) {
		roundBegan := time.Now()
		survey := j.seeds.ask(ctx, pause/2+retryPause()/4)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		// The members of a cluster that has this node send it a heartbeat in every interval.
		unclaimed := survey.conclusive() || time.Since(started) > j.cfg.Interval*5/4
		if survey.mayFound() && unclaimed && j.membership.cluster() == "" && j.cfg.ClusterID == "" {
			j.cfg.Logger.Info("founding a new cluster")
			if err := j.membership.adopt(roster.Found(newID(), j.membership.self, j.cfg.Replicas, j.cfg.Now())); err != nil {
				return err
			}
			break
		}

		j.silent.Store(&survey.silent)
		seed, err := j.meet(ctx, survey)
		if err == nil && !j.membership.isIn(j.membership.roster()) {
			if err := j.membership.roster().Fits(j.membership.self); err != nil {
				return err
			}
			err = j.apply(ctx, seed)
		}
		if errors.Is(err, errNameTaken) {
			// A slow link can draw a round out, but the seeds' answers hold only for reportLife.
			taken += min(time.Since(roundBegan), reportLife)
		} else {
			taken = 0
		}
		if taken > takenFor*j.cfg.Interval+reportLife {
			return fmt.Errorf("%q: %w", j.cfg.Name, err)
		}
		if secret := j.otherSecret.Load(); secret != nil && len(survey.members) == 0 {
			err = *secret
		}
		if err != nil {
			j.trouble.Store(&err)
			complain(err)
		}
	}
	return j.checkSeeds(ctx)
}

// meet fetches the roster and the members' addresses from one of the seeds, and returns its name.
func (j *joiner) meet(ctx context.Context, survey survey) (name string, _ error) {
	voters := j.membership.roster().Unanimity().Voters
	if len(survey.members) == 0 && slices.Equal(voters, []string{j.cfg.Name}) {
		wait.For(ctx, retryPause())
		return j.cfg.Name, nil // it has gone back in time, and is the only voter
	}
	err := fmt.Errorf("%d of %d seeds answer, and none is in a cluster; the lowest seed founds one once most of them do",
		survey.blank, survey.seeds)
	if wanted := cmp.Or(j.membership.cluster(), j.cfg.ClusterID); wanted != "" {
		err = fmt.Errorf("no member of the cluster %s answers", wanted)
	}
	for _, seed := range survey.members {
		err = j.fetchRoster(ctx, seed)
		if err != nil {
			continue
		}
		if survey.nameTaken() {
			return "", errNameTaken
		}
		return seed.Name, nil
	}
	return "", err
}

func (j *joiner) fetchRoster(ctx context.Context, seed seedReport) error {
	if wanted := cmp.Or(j.membership.roster().Cluster, j.cfg.ClusterID); wanted != "" && wanted != seed.Cluster {
		return fmt.Errorf("the seed %s is in another cluster, %s, and this node joins only %s", seed.Seed, seed.Cluster, wanted)
	}
	if seed.Name == j.cfg.Name {
		return errNameTaken
	}
	j.membership.expectCluster(seed.Cluster)
	j.addresses.addContact(seed.Name, seed.Address.Peer)
	j.addresses.learn(seed.Incarnation, seed.Address)
	if err := j.mesh.join(seed.Seed); err != nil {
		return err
	}
	return j.consensus.exchange(ctx, seed.Name)
}

// apply tries once to get into the roster. A new node asks a seed, which admits many at once. A node that
// was wiped proposes its own step, and so does any under protocol 1, where the seed may run release 1.
func (j *joiner) apply(ctx context.Context, seed string) error {
	base, self := j.membership.roster(), j.membership.self
	var next roster.Roster
	var err error
	switch {
	case base.Has(self.Name):
		saved := j.membership.saved.Load()
		hasData := saved.Rollback != nil && saved.Rollback.Data == dataKept
		next, err = base.Readmit(self, hasData)
	case base.WriteProtocol() == roster.Protocol1:
		next, err = base.Admit(self)
	default:
		_, err = j.cfg.Peers.Peer(seed).Call(ctx, peer.OpApply, 0, mustJSON(application{self, j.mesh.address}))
		return err
	}
	if err != nil {
		return err
	}
	err = j.consensus.try(ctx, base, next, base.Electorate(self), &j.round)
	if errors.Is(err, errNoMajority) && j.membership.saved.Load().formerlyIn(base) {
		err = j.consensus.try(ctx, base, next, base.Unanimity(), &j.round)
	}
	if errors.Is(err, errNoMajority) {
		return fmt.Errorf("%w: start the other members or, if they are lost, run `dynonode remove --force` on a survivor", err)
	}
	return err
}

// runDiagnosis finds out, until the node is a member, whether seeds are silent because they have another
// secret. Packets that cannot be decrypted are dropped without a word, but a connection fails with a reason.
func (j *joiner) runDiagnosis(ctx context.Context) {
	for turn := 0; wait.For(ctx, rejoinPause/2) && !j.membership.admitted(); turn++ {
		silent := j.silent.Load()
		if silent == nil || len(*silent) == 0 {
			j.otherSecret.Store(nil)
			continue
		}
		seed := (*silent)[turn%len(*silent)]
		if err := j.mesh.join(seed); err != nil && strings.Contains(err.Error(), "crypt") { // memberlist has no error values
			j.otherSecret.Store(new(fmt.Errorf("the seed %s has another cluster secret, or only one of the two has one", seed)))
		}
	}
}

// checkSeeds stops a member of one cluster that has been pointed at another.
func (j *joiner) checkSeeds(ctx context.Context) error {
	if j.membership.yielded.Load() != nil {
		return nil // it knows, and must stay up for a backup
	}
	own := j.membership.roster()
	var foreign error
	for _, seed := range j.seeds.ask(ctx, seedPause).members {
		// A seed that is a member and says otherwise was wiped, and will be told so.
		if seed.Cluster == own.Cluster || own.Has(seed.Name) {
			return nil
		}
		foreign = fmt.Errorf("this node belongs to the cluster %s, but its seed %s is in the cluster %s: "+
			"correct --seeds or, to join that cluster as a new node, empty the data directory", own.Cluster, seed.Seed, seed.Cluster)
	}
	if foreign != nil && j.cfg.ClusterID != "" { // the operator has said which cluster is meant
		j.cfg.Logger.Warn("a seed is in another cluster", "problem", foreign)
		return nil
	}
	return foreign
}
