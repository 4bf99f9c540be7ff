package mutation

import "slices"

func inPaxos(test string) guard   { return guard{pkg: "coordinator/paxos", test: test} }
func inStorage(test string) guard { return guard{pkg: "storage", test: test} }
func inSteward(test string) guard { return guard{pkg: "coordinator/steward", test: test} }
func inSim(test string) guard     { return guard{pkg: "test/sim", test: test} }

const (
	acceptor = "coordinator/paxos/acceptor.go"
	proposer = "coordinator/paxos/proposer.go"
	table    = "coordinator/paxos/table.go"

	storedGroup = "storage/group.go"

	replicaAccept  = "coordinator/replica/accept.go"
	replicaCompare = "coordinator/replica/compare.go"
	commit         = "coordinator/steward/commit.go"
	confirm        = "coordinator/steward/confirm.go"
	round          = "coordinator/steward/round.go"
	term           = "coordinator/steward/term.go"
	stewardTxn     = "coordinator/steward/txn.go"
	stewardWarm    = "coordinator/steward/warm.go"
	txnCommit      = "coordinator/txn/commit.go"
	members        = "coordinator/group/group.go"
	move           = "repair/rebalance/plan.go"
)

var mutants = slices.Concat(ofTheRules, ofTheStore, ofOneGroup, ofSeveralGroups, ofTheCluster, ofMoves, ofTheFeed, ofFieldsAndLibraries, ofLargeData)

var ofTheRules = []mutant{
	plant("takeover-drops-previous", inPaxos("TestATakeoverCommitsBothOfTheLatestEntries"),
		edit{proposer, "Previous: p.highest.Previous, ", ""}),
	plant("takeover-ranks-by-id", inPaxos("TestATakeoverRanksEntriesByWhereTheyWereLastAccepted"),
		edit{proposer, "state.Position.Compare(p.highest.Position)", "state.Pending.id().Compare(p.highest.Pending.id())"}),
	plant("takeover-drops-pending", inPaxos("TestTheInvariantsHoldUnderRandomFaults"),
		edit{proposer, "if m.Entry == nil {", "if !p.highest.Merged {"}),
	plant("pending-rows-enter-table", inPaxos("TestTheRowOfAnEntryThatLostIsInNoTable"),
		edit{proposer, "p.promisers = append(p.promisers, from)", `p.promisers = append(p.promisers, from)
			if state.Pending != nil { p.table.add(state.Pending.Rows, nil) }`}),
	plant("takeover-uses-own-table-only", inPaxos("TestANewStewardHasTheRowsOfEntriesThatItMissed"),
		edit{proposer, "p.table.add(state.Table.Rows(), state.Table.Txns())", "if from == p.ballot.Node { p.table.add(state.Table.Rows(), state.Table.Txns()) }"}),
	plant("takeover-loses-old-holds", inPaxos("TestAHoldOutlivesItsStewardUntilItIsReleased"),
		edit{proposer, "state.Table.Rows(), state.Table.Txns())", "state.Table.Rows(), nil)"}),
	plant("released-hold-comes-back", inPaxos("TestAHoldOutlivesItsStewardUntilItIsReleased"),
		edit{table, "return !slices.Contains(e.Open, id)", "return false"}),
	plant("old-acknowledgement-counts", inPaxos("TestOnlyAMajorityAtOnePositionCommits"),
		edit{proposer, "p.flight == nil || p.flight.Position != at", "p.flight == nil"}),
	plant("seal-lacks-table", inPaxos("TestASealBringsAReplicaTheWholeTable"),
		edit{proposer, "Rows: p.table.Rows(), ", ""}),
	plant("promise-is-ignored", inPaxos("TestAPromiseShutsOutLowerBallots"),
		edit{acceptor, "case m.Position.Ballot.Compare(a.Promised) < 0:", "case false:"}),
	plant("merge-on-accept", inPaxos("TestAnEntryIsMergedOnlyOnceItIsKnownToBeCommitted"),
		edit{acceptor, "a.Merged = false\n\treturn merge, gap", "a.Merged = true\n\treturn m.Entry, gap"}),
	plant("any-pending-is-predecessor", inPaxos("TestAStrandedEntryIsReplacedAndNeverMerged"),
		edit{acceptor, "case a.Pending.id():", "case Position{m.PreviousID.Ballot, a.Pending.id().Number}:"}),
	plant("notice-by-number", inPaxos("TestAStrandedEntryIsReplacedAndNeverMerged"),
		edit{acceptor, "return a.Position == p &&", "return a.Position.Number == p.Number &&"}),
	plant("accept-without-previous", inPaxos("TestAnEntryIsAcceptedOnlyWithItsPredecessor"),
		edit{acceptor, "case m.Previous == nil && !a.Holds(m.PreviousID):", "case false:"}),
	plant("late-entry-replaces-newer", inPaxos("TestALateEntryDoesNotReplaceANewerOne"),
		edit{acceptor, "case order < 0:", "case false:"}),
	plant("warm-across-ballots", inPaxos("TestAReplicaThatMayHaveMissedAnEntryReportsAGap"),
		edit{acceptor, "gap = m.Position != a.Position.Next()", "gap = m.Position.Number > a.Position.Number+1"}),
	plant("lower-number-is-new", inPaxos("TestARequestThatItsSenderHasLeftBehindIsLate"),
		edit{table, "return Late, nil", "return New, nil"}),
	plant("half-is-a-majority", guard{pkg: "coordinator/quorum", test: "TestAQuorumAgreesWithTheNaiveVersion"},
		edit{"coordinator/quorum/quorum.go", "len(nodes)/2 + 1", "(len(nodes) + 1) / 2"}),
}

var ofTheStore = []mutant{
	plant("gap-stays-warm", inStorage("TestEntriesInOrderKeepSlotsWarmAndAGapCoolsAll"),
		edit{storedGroup, "if gap {", "if gap && m.Position.Number == 0 {"}),
	plant("lost-slot-reads-as-absent", inStorage("TestADamagedPageCostsOnlyItsSlots"),
		edit{"storage/read.go", "if r.s.lost.Has(key.Slot()) &&", "if false &&"}),
	plant("damaged-slot-matches-an-offer", guard{pkg: "coordinator/replica", test: "TestADamagedSlotMatchesNoOffer"},
		edit{replicaAccept, " && w.Intact(slot)", ""}),
	plant("lost-slot-is-pulled-as-whole", inSim("TestALostSlotCountsInNoQuorumUntilItHasRefilled"),
		edit{"repair/answer.go", "return !lost.Empty()", "return false"}),
	plant("damaged-key-is-streamed-as-absent", inSim("TestAMoveWaitsForTheOnlyCopyOfADamagedKey"),
		edit{"repair/answer.go", "return !sc.routine && slices", "return false && slices"}),
	plant("listing-leaves-out-a-damaged-key", inSim("TestAListingLeavesOutNoDamagedKey"),
		edit{"coordinator/keyspace/listing.go", "ScanEveryValue(", "ScanValues("}),
	plant("weak-read-deletes-what-looks-expired", inSim("TestAWeakReadLeavesAKeyThatLooksExpired"),
		edit{"coordinator/txn/txn.go", "if a.weak && !r.Writes() {", "if false {"}),
	plant("full-data-centre-takes-elements", inSim("TestADataCentrePastItsCeilingTakesNoElementsFromAWrite"),
		edit{"coordinator/eachdccopy.go", "if target[i].AtCeiling && ", "if false && "}),
	plant("weak-update-trusts-a-failed-read", inSim("TestAWeakUpdateBuildsOnNothingThatIsDamaged"),
		edit{"coordinator/weak/run.go", "cmp.Or(err, store.Err()); err", "cmp.Or(err); err"}),
	plant("leased-slot-warms", inSim("TestNoReadSeesAWeakWriteBeforeALeasedCommandThatMissedIt"),
		edit{"coordinator/steward/warm.go", "if leased.Has(slot) {", "if leased.Has(slot) && false {"}),
	plant("lone-replica-shows-an-unsynced-write", inSim("TestALoneReplicaShowsNoWriteWhoseSyncHasFailed"),
		edit{"coordinator/read/read.go", "if err == nil && alone {", "if err == nil && alone && false {"}),
	plant("direct-merge-stays-warm", inStorage("TestAChangeOutsideAnEntryCoolsItsSlot"),
		edit{"storage/warm.go", "if !w.inEntry {", "if false {"}),
	plant("duplicate-answered-before-sync", inStorage("TestADuplicateEntryWaitsForTheSyncOfTheFirst"),
		edit{storedGroup, "if verdict == paxos.Duplicate {", "if false {"}),
	plant("promise-left-to-sync-interval", inStorage("TestAGroupsPromiseWaitsForASyncWhateverTheInterval"),
		edit{storedGroup, "Prompt, true)", "Prompt, false)"}),
	plant("group-dropped-with-its-segment", inStorage("TestAnEntryThatIsMergedAfterItsSegmentHasGoneSurvivesACrash"),
		edit{"storage/checkpoint.go", "if !recovering {", "if false {"}),
	// The deltas of an entry are replayed as if the segment before had brought them.
	plant("entry-replayed-by-segment", inStorage("TestAnEntryThatIsMergedAfterItsShardWasFlushedSurvivesACrash"),
		edit{"storage/replay.go", "p.gather(segment, wire.NewReader(e.Deltas))", "p.gather(segment-1, wire.NewReader(e.Deltas))"}),
	plant("read-ignores-hold", inStorage("TestHeldKeysAreBusy"),
		edit{storedGroup, "set.addHold(a.Table.Txn(id))", "_ = id"}),
	plant("read-ignores-missed-hold", inStorage("TestHeldKeysAreBusy"),
		edit{storedGroup, "k.all = true", "k.all = txn != nil"}),
}

// confirmsNothingFor has the steward take the cold keys of some commands as confirmed.
func confirmsNothingFor(condition string) edit {
	const call = "consider(task.Commands[c].Keys, task)"
	return edit{confirm, call, "before := len(cold); " + call + "; if c := task.Commands[c]; " + condition + " { cold = cold[:before] }"}
}

var ofOneGroup = []mutant{
	plant("steward-merges-before-commit", inSim("TestAnEntryWithoutAMajorityIsMergedNowhere"),
		edit{commit, "if err := t.gather(", "_ = t.Replica.Commit(t.group.ID, m.Position, func() {})\nif err := t.gather("}),
	plant("takeover-merges-before-commit", inSim("TestAnEntryWithoutAMajorityIsMergedNowhere"),
		edit{term, "if err := t.commitOwn(first, ", "_, _ = t.Store.Merge(first.Entry.Deltas, issued, time.Now().Add(time.Second))\nif err := t.commitOwn(first, "}),
	plant("hint-before-commit", inSim("TestAnEntryWithoutAMajorityIsMergedNowhere"),
		edit{commit, "committed := f.committed", "committed := true"}),
	plant("failed-notice-hints-one-entry", inSim("TestAFailedCommitNoticeHintsThePreviousEntryToo"),
		edit{commit, "if err != nil {\n\t\t\t\tf.hint(node, state)", `if entry := f.proposal.Entry; err != nil && state.hinted.Swap(entry) != entry {
			f.courier.Hint(node, entry.Epoch, entry.Deltas)`}),
	plant("own-sync-assumed", inSim("TestAWriteWaitsForTheSyncsOfAMajority"),
		edit{commit, "if t.proposer.Accepted(v.from, ", "if t.proposer.Accepted(members.Self(), f.proposal.Position, members.Quorum) || t.proposer.Accepted(v.from, "}),
	plant("entry-answered-before-sync", inSim("TestAWriteWaitsForTheSyncsOfAMajority"),
		edit{replicaAccept, "p.store.WhenDurable(seq, ", "p.store.WhenDurable(0*seq, "}),
	plant("promise-answered-before-sync", inSim("TestAReplicaGivesPromisesAndCopiesOnlyOnceTheyAreSynced"),
		edit{replicaAccept, "p.answerWhenDurable(seq, ", "p.answerWhenDurable(0*seq, "}),
	plant("copies-answered-before-sync", inSim("TestAReplicaGivesPromisesAndCopiesOnlyOnceTheyAreSynced"),
		edit{replicaCompare, "p.answerWhenDurable(seq, ", "p.answerWhenDurable(0*seq, "}),
	plant("own-copy-confirmed-before-sync", inSim("TestAStewardCountsItsOwnCopyOnlyOnceThatIsSynced"),
		edit{confirm, "r.Store.Await(cold.seq, ", "r.Store.Await(0, "}),

	plant("steward-ignores-table", inSim("TestARepeatedOrLateBundleDoesNotRunAgain"),
		edit{term, "case standing == paxos.Repeated:", "case false:"}),
	plant("late-bundle-runs", inSim("TestARepeatedOrLateBundleDoesNotRunAgain"),
		edit{term, "case standing == paxos.Late:", "case false:"}),
	plant("no-row-for-a-no-op", inSim("TestAWriteThatChangedNothingDoesNotRunAgain"),
		edit{round, "if j.row != nil {", "if j.row != nil && len(r.overlay.AppendDeltas(nil)) > 0 {"}),
	plant("row-lacks-writes-before-a-read", inSim("TestALongReplyToAWriteOutlivesItsSteward"),
		edit{round, "Body: result.Body[:kept]", "Body: nil"}),
	plant("row-keeps-a-long-read", inSim("TestTheLongReplyOfABlockedReadIsInNoEntry"),
		edit{"coordinator/steward/waiters.go", " && len(call.Reply) > r.loggedBytes(j)", " && false"}),
	plant("long-write-is-not-taken-back", inSim("TestALongReplyToAWriteOutlivesItsSteward"),
		edit{"coordinator/overlay/overlay.go", "o.rebuild(it, &o.before[i])", "_, _ = i, it"}),
	plant("two-bundles-in-one-lane", inSim("TestABundleThatPassesAnotherOfItsNodeDoesNotFailIt"),
		edit{"coordinator/sender/sender.go", "s.newExchange(c.group, lane, calls)", "s.newExchange(c.group, request.WriteLane, calls)"}),
	plant("undeclared-key-waits-for-its-lock", inSim("TestScriptsThatTakeKeysInOppositeOrdersDoNotWaitForEachOther"),
		edit{"coordinator/sender/sender.go", "x.header.Alone = c.alone", "x.header.Alone = true"}),
	plant("weak-put-after-sending", inSim("TestAPutThatWasSentNeverBecomesAWeakOne"),
		edit{"coordinator/batch.go", "err.Code != NoQuorum || ", ""}),

	plant("takeover-without-asking", inSim("TestAReplicaThatCannotReachASoundStewardDoesNotDeposeIt"),
		edit{"coordinator/steward/takeover.go", "mine.via, mine.err = s.askAround(members)", ""}),
	plant("slow-entry-counts-as-silence", inSim("TestAStewardWhoseEntryIsSlowIsNotDeposed"),
		edit{term, "time.Now().UnixNano() > at", "true"}),

	plant("read-ignores-warmth", inSim("TestTwoReplicasThatAgreeOnAnOldValueServeNoRead"),
		edit{replicaCompare, "r.Warm(id, key.Slot()) && ", ""}),
	plant("read-ignores-pending", inSim("TestAReadWaitsForAWriteThatIsStillPending"),
		edit{replicaCompare, " && !busy.Has(key.Pos)", ""}),
	plant("steward-reads-unchecked", inSim("TestAStewardThatWasReplacedBehindItsBackServesNoRead"),
		edit{round, "if r.mustCheck && !r.checked {", "if false {"}),
	plant("replicas-expire-without-a-write", inSim("TestAKeyThatAFastClockSawExpiredStaysGone"),
		edit{"coordinator/read/read.go", "if !it.Delta.IsZero() {", "if it == nil {"}),
	plant("steward-expires-without-a-write", inSim("TestAKeyThatAFastClockSawExpiredStaysGone"),
		edit{round, "setup.Above = r.ceiling", "setup.Above = r.ceiling\nsetup.KeepExpired = true"}),

	plant("cold-key-unconfirmed", inSim("TestANewStewardConfirmsAKeyThatItHasMissed"),
		confirmsNothingFor(`c.Spec.Name == "incr"`)),
	plant("cold-put-unconfirmed", inSim("TestAPutOnAColdKeyBeatsAMissedWriteFromAFastClock"),
		confirmsNothingFor(`c.Spec.Name == "set"`)),
	plant("cold-watch-unconfirmed", inSim("TestAWatchSeesAWriteThatTheNewStewardHasMissed"),
		confirmsNothingFor(`c.Spec.Name == "dyno.exec"`)),
	plant("cold-flush-unconfirmed", inSim("TestAFlushOfAColdSlotBeatsAMissedWriteFromAFastClock"),
		edit{"coordinator/keyspace/listing.go", "if warm && dc == view.Self.DC {", "if warm || dc == view.Self.DC {"}),
	plant("difference-left-out-of-entry", inSim("TestAWeakWriteThatAQuorumCommandHasSeenStays"),
		edit{confirm, "r.copied = merged.Delta.Append(r.copied)", ""}),
	// The confirmation is also the check of the ballot, and the read comes after it.
	plant("read-after-check-sees-later-merge", inSim("TestAWeakWriteThatArrivesDuringAConfirmationIsNotShownUnconfirmed"),
		edit{confirm, " && it.Digest() == c.Digest", ""}),
	plant("cooled-during-confirmation", inSim("TestAWeakWriteThatArrivesDuringAConfirmationIsNotShownUnconfirmed"),
		edit{round, "case !r.reader.Warm(r.group.ID, key.Slot()) && r.confirmed[nameOf(key)] == nil:", "case false:"}),
	plant("warm-without-a-majority", inSim("TestANewStewardConfirmsAKeyThatItHasMissed"),
		edit{stewardWarm, "if members.Quorum.MetBy(matched) {", "if len(matched) > 0 {"}),
	plant("warm-despite-merge", inSim("TestASlotThatCoolsAfterItsOfferStaysCold"),
		edit{stewardWarm, " || !store.Offered(members.ID, slot)", ""}),
	plant("cold-steward-warms-follower", inSim("TestAColdStewardWarmsNoReplica"),
		edit{replicaAccept, "if o.Warm.Has(slot) {", "if true {"}),
	plant("weak-and-strong-share-a-writer", inSim("TestAWeakIncrementBesideAPendingOneCountsToo"),
		edit{round, "setup.Writer = r.Writer()", "setup.Writer = 7"},
		edit{"coordinator/weak/run.go", "setup.Writer = s.writerFor(members.ID.Placement)", "setup.Writer = 7"}),
}

var ofSeveralGroups = []mutant{
	plant("keys-only-read-are-not-held", inSim("TestATransactionWhoseHoldWasAbortedIsNotDecided"),
		edit{txnCommit, "var holders []paxos.GroupID", `others = slices.DeleteFunc(slices.Clone(others), func(sh *share) bool { return len(sh.deltas) == 0 })
			var holders []paxos.GroupID`}),
	plant("new-steward-ignores-holds", inSim("TestATransactionWhoseHoldWasAbortedIsNotDecided"),
		edit{term, "t.locks.inherit(txn, time.Now().Add(inheritedHoldTime))", "_ = txn"}),
	plant("abort-with-lease-standing", inSim("TestATransactionWhoseHoldWasAbortedIsNotDecided"),
		edit{stewardTxn, "if l != nil && !l.held {", "if false {"}),
	plant("hold-without-lease", inSim("TestATransactionWhoseLeaseHasEndedHoldsNothing"),
		edit{stewardTxn, "if !leased {\n\t\t\treturn request.Lost\n\t\t}\n\t\treturn r.hold(", `if !leased { l = &lock{txn: task.Txn}; r.locks.extend(l, nil, false) }
			return r.hold(`}),
	plant("read-only-leases-unchecked", inSim("TestAReadAcrossGroupsChecksItsLeases"),
		edit{txnCommit, "err = a.each(a.shares, a.deadline, func(sh *share) request.Task { return a.step(request.Check, sh) })",
			"a.tell(request.Task{Kind: request.Release, Txn: a.id})"}),
	plant("abort-on-timeout", inSim("TestAHoldOutlastsAnySilenceAndThenCommits"),
		edit{stewardTxn, "if err != nil || result.Status != request.Done &&", "if err == nil && result.Status != request.Done &&"}),
	plant("coordinator-drops-decision-early", inSim("TestAHoldOutlastsAnySilenceAndThenCommits"),
		edit{txnCommit, "if err == nil {", "if err == nil || true {"}),
	plant("steward-drops-decision-early", inSim("TestAHoldOutlastsAnySilenceAndThenCommits"),
		edit{stewardTxn, "Commit: true}, deadline); err != nil {", "Commit: true}, deadline); err != nil {\ndeadline = time.Now().Add(t.RequestTimeout)\nbreak"}),
}

var ofTheCluster = []mutant{
	plant("every-request-is-refused", guard{"test/sim", "TestSchedules", "-seeds=1"},
		edit{"coordinator/route.go", "requests = c.serveKeyless(requests)", "request.Fail(requests, request.ErrBusy)\nrequests = nil"}),
	plant("roster-ignores-accepted-values", inSim("TestARosterThatIsAgreedStandsWhenItsProposerIsCutOff"),
		edit{"gossip/roster/paxos.go", "p.next = v.Next\n", "\n"}),
	plant("wiped-node-votes", inSim("TestAWipedNodeMakesNoMajorityUntilItHasRefilled"),
		edit{members, "s.Lifecycle != roster.Refilling && ", ""}),
	plant("step-back-goes-unnoticed", inSim("TestANodeThatWentBackMakesNoMajorityUntilItHasRefilled"),
		edit{"gossip/history/history.go", "return i >= 0 && h[i].Further(p) == h[i]", "return i >= 0"}),
	plant("snapshot-outlives-the-purge", inSim("TestASnapshotFromBeforeAPurgeBringsNothingBack"),
		edit{"gossip/membership.go", "if state.missedPurge(next) {", "if false {"}),
	plant("second-cluster-serves", inSim("TestTheNewerOfTwoClustersStopsAndBothSayWhy"),
		edit{"gossip/rivals.go", "if other.precedes(own) && ", "if false && other.precedes(own) && "}),
	plant("publication-locks-nothing", inSim("TestALargeRenameIsWholeWhoeverDiesAtWhichPiece"),
		edit{"coordinator/steward/locks.go", "publication: txn.ID}, txn.Keys, txn.Whole)", "publication: txn.ID}, nil, false)"}),
	plant("publication-dies-with-its-steward", inSim("TestALargeRenameIsWholeWhoeverDiesAtWhichPiece"),
		edit{"coordinator/steward/locks.go", "case paxos.Publication:", "case paxos.Publication + 1:"}),
	plant("repeat-goes-to-new-group", inSim("TestAWriteInDoubtStaysWithItsGroupThroughAResize"),
		edit{"coordinator/sender/exchange.go", "case !x.bound() && (forgotten", "case (forgotten"}),
	plant("serve-before-seal", inSim("TestNothingIsServedOrStreamedBeforeTheFormerGroupIsSealed"),
		edit{term, "if members := t.members(); !members.Retired {", "if members := t.members(); false {"}),
	plant("stream-before-seal", inSim("TestNothingIsServedOrStreamedBeforeTheFormerGroupIsSealed"),
		edit{"repair/rebalance/seal.go", "if err != nil && !s.allSealed(view) {", "if err != nil && slots.Len() == ring.Slots {"}),
	plant("purge-under-a-kept-entry", inSim("TestATakeoverAfterThePurgeBringsNothingBack"),
		edit{"coordinator/steward/upkeep.go", "if err != nil || len(old) == 0 {", "if true {"}),
	plant("purge-under-a-logged-group", inSim("TestAFormerOwnersLogBringsNothingBack"),
		edit{"coordinator/steward/upkeep.go", "if s.drainedPlacement.Load() == view.PlacementEpoch {", "if true {"}),
	plant("checkpoint-before-groups-are-forgotten", inSim("TestAFormerOwnersLogBringsNothingBack"),
		edit{"coordinator/steward/upkeep.go", "if ended || ", "if ended && false || "}),
	plant("joiner-keeps-its-groups", inSim("TestAParkedJoinersLogBringsNothingBack"),
		edit{"repair/rebalance/join.go", "s.cfg.Store.ForgetAllGroups()", "ctx.Err()"}),
	plant("each-dc-answers-from-home", inSim("TestARepeatAtEachSafeQuorumWaitsForTheOtherDataCentre"),
		edit{"coordinator/eachdc.go", "e.conclude(served, txn.Effects{Keys: keys, Deadline: deadline})", "_ = deadline"}),
	plant("protocol-1-intent-unfinished", inSim("TestTheSwitchFinishesTheIntentsOfProtocol1AndRefusesItsRounds"),
		edit{"coordinator/steward/seal.go", "if members.Protocol1() && ", "if false && "}),
	plant("protocol-1-round-after-switch", inSim("TestTheSwitchFinishesTheIntentsOfProtocol1AndRefusesItsRounds"),
		edit{"coordinator/compat/compat.go", "answer(nil, peer.ErrStale)", "replica{c.cfg.Store, c.cfg.Members}.handle(m, answer)"},
		edit{"coordinator/compat/replica.go", "if switched(p.members) {\n\t\tanswer", "if false {\n\t\tanswer"},
		edit{"coordinator/compat/replica.go", "if switched(p.members) {", "if false {"}),
}

var ofMoves = []mutant{
	plant("newcomers-do-not-stream", inSim("TestANewcomerHasTheWritesOfTheOwnerThatItReplaces"),
		edit{move, "if everyone || !slices.Contains(owners, id) {", "if everyone {"}),
	plant("write-after-the-last-handover", inSim("TestTheLastNodeOfADataCentreTakesNoWriteAfterItsHandover"),
		edit{"coordinator/route.go", "if view.DCLeaves() && ", "if false && "}),
	plant("pop-after-the-last-handover", inSim("TestTheLastNodeOfADataCentreTakesNoWriteAfterItsHandover"),
		edit{"coordinator/blocking.go", "if view.DCLeaves() && ", "if false && "}),
	plant("commit-after-the-last-handover", inSim("TestTheLastNodeOfADataCentreTakesNoWriteAfterItsHandover"),
		edit{txnCommit, "case hasChanges && !a.onlyReads && a.Caller.View().DCLeaves():", "case false:"}),
	plant("merge-after-the-last-handover", inSim("TestTheLastNodeOfADataCentreTakesNoWriteAfterItsHandover"),
		edit{"coordinator/weak/write.go", "case view.DCLeaves():", "case false:"}),
	plant("leaving-data-centre-evicts-nothing", inSim("TestTheLastNodeOfADataCentreStillEvictsWhileItLeaves"),
		edit{"coordinator/route.go", "r.Spec != command.Evict", "(r.Spec != command.Evict || true)"}),
	plant("leaver-that-went-back-is-dropped", inSim("TestALeavingNodeThatWentBackKeepsItsSlots"),
		edit{"gossip/roster/steps.go", "Departing && hasData:", "Departing && false:"}),
	plant("leaver-without-data-stays", inSim("TestALeavingNodeWhoseDataIsSetAsideDoesNotStay"),
		edit{"gossip/join.go", " && saved.Rollback.Data == dataKept", ""}),
	plant("dropped-proposer-tells-nobody", inSim("TestTheMoveEndsAfterALeaversDataIsSetAside"),
		edit{"gossip/consensus.go", "self.Lifecycle == roster.Dropped {", "self.Lifecycle == roster.Dropped && false {"}),
	plant("stayers-do-not-stream", inSim("TestAReplicaThatStaysWhenTheCopiesBecomeFewerHasEveryWrite"),
		edit{move, "len(pending) < len(owners) || ", ""}),
	plant("quorum-of-old-owners-only", inSim("TestWhileSlotsMoveAWriteNeedsAMajorityOfTheHeirs"),
		edit{members, "range sets {", "range sets[:1] {"}),
	plant("quorum-of-heirs-only", inSim("TestWhileSlotsMoveAWriteNeedsAMajorityOfTheOwners"),
		edit{members, "range sets {", "range sets[len(sets)-1:] {"}),
	plant("heirs-that-are-gone-seal-alone", guard{pkg: "coordinator/group", test: "TestTheFormerOwnersSealAGroupWhoseHeirsAreGone"},
		edit{members, " && m.majorityVotes(g.heirs())", ""}),
	plant("heirs-seal-a-move-that-has-not-ended", guard{pkg: "coordinator/group", test: "TestAGroupHasMovedOnlyIfTheNextStepEndedItsMove"},
		edit{members, "next = view.Retired[i+1].Ring", ""}),
	// The assertion goes too, since a program that crashes gives no verdict.
	plant("term-serves-after-a-recovered-seal", inSim("TestATermThatRecoversASealUnderAnOlderRosterEnds"),
		edit{term, "if last, _ := t.proposer.Last(); last.Seal {", "if last, _ := t.proposer.Last(); last.Seal && t.members().Retired {"},
		edit{proposer, `assert(!p.last.Seal, "nothing follows a seal")`, ""}),
	plant("operator-ignores-accepted-roster", inSim("TestARosterThatOnlyItsProposerKnowsAgreedIsNotReplaced"),
		edit{"gossip/roster/paxos.go", " && v.Next != nil && ", " && false && "}),
}

var ofFieldsAndLibraries = []mutant{
	plant("expired-field-kills-newer-value", guard{pkg: "internal/command", test: "TestFieldsThatExpireApartAreNeitherLostNorRevived"},
		edit{"internal/command/hash_expiry.go", "Stamp: cells.Highest(), Deleted", "Stamp: *e.stamp, Deleted"}),
	plant("field-expiry-outlives-its-key", guard{pkg: "internal/collection", test: "TestDeltasMergeAlikeInAnyOrderGroupingAndNumber"},
		edit{"internal/collection/merge.go", "left.Expiry != e.Cells.Expiry || ", ""}),
	plant("flush-kills-libraries", inSim("TestLibrariesOutliveAFlushAndAPowerCut"),
		edit{"storage/slot.go", "if key.IsLibraries() {", "if false {"}),
	plant("load-does-not-wait-out-the-lease", inSim("TestNoCallRunsOlderCodeOnceALoadHasBeenAnswered"),
		edit{"internal/server/function.go", "dropCatalogs(reach); missed {", "dropCatalogs(reach); missed && false {"}),
}

var ofLargeData = []mutant{
	plant("repair-fills-the-entry", inSteward("TestAHugeRepairKeepsNoJobWaiting"),
		edit{round, "if brought+len(r.fresh) >= ", "if brought+len(r.copied)+len(r.fresh) >= "}),
	plant("hold-overfills-the-table", inSteward("TestAHoldIsRefusedIfTheTableHasNoRoomForItsDeltas"),
		edit{stewardTxn, "if !r.hasRoomFor(task.Deltas) {", "if false {"}),
	plant("cut-reaches-every-origin", inSim("TestATrimSparesWhatAnotherDataCentreHasAddedInsideItsRun"),
		edit{"internal/record/cut.go", "stamp.Origin() == c.Stamp.Origin() && ", ""}),
	plant("cut-forgets-what-a-value-replaced", guard{pkg: "internal/collection", test: "TestCutsMergeAlikeInAnyOrderGroupingAndNumber"},
		edit{"internal/record/cut.go", "case e.IsOriginal():", "case true:"}),
	plant("late-copy-passes-a-cut", guard{pkg: "internal/collection", test: "TestCutsMergeAlikeInAnyOrderGroupingAndNumber"},
		edit{"internal/collection/merge.go", "c.afterCuts(e.Under(head))", "e.Under(head)"}),
	plant("late-cut-drops-later-items", guard{pkg: "internal/collection", test: "TestACutThatArrivesLateSparesLaterItems"},
		edit{"internal/collection/cut.go", "c.highest.Compare(cut.Stamp) > 0 || ", ""}),
	plant("loose-score-kills-another-origins", guard{pkg: "internal/record", test: "TestLooseScoresKeepTheMergeLaws"},
		edit{"internal/record/loose.go", "older.Stamp.Origin() == h.Stamp.Origin() && ", ""}),
	plant("cut-takes-a-score-that-has-fallen", guard{pkg: "internal/record", test: "TestLooseScoresKeepTheMergeLaws"},
		edit{"internal/record/cut.go", " && (len(c.Before) == 0 || trend&Rising != 0)", ""}),
	plant("cut-uncovers-what-it-has-seen", guard{pkg: "internal/command", test: "TestCutsMadeApartNeitherLoseNorReviveAMember"},
		edit{"internal/command/zset_remove.go", "!cut.Leaves(member).Cells.IsZero()", "cut.Leaves(member).Digest() == member.Digest()"}),
	plant("increment-leaves-its-base-loose", guard{pkg: "internal/command", test: "TestAReplicaThatMissedTheFirstIncrementKeepsTheMemberThroughACut"},
		edit{"internal/command/zset.go", "own.Base.Origin() != 0", "cells.Head.IsLoose()"}),
	plant("cut-misses-a-hidden-score", guard{pkg: "internal/collection", test: "TestCutsOfSortedSetsMergeAlikeInAnyOrderGroupingAndNumber"},
		edit{"internal/record/loose.go", "return r.Head.hidesLoose()", "return false"}),
	plant("repair-skips-a-hidden-score", guard{pkg: "repair", test: "TestALooseScoreDoesNotKeepOlderCopiesFromBeingFetched"},
		edit{"repair/tree.go", "e.Cells.Head.Firm().Stamp", "e.Cells.Head.Stamp"}),
	plant("any-origin-changes-chunks", guard{pkg: "internal/command", test: "TestLongStringsChangedApartAreNeverMixed"},
		edit{"internal/command/chunks.go", " || e.Record.Head.Stamp.Origin() != e.stamp.Origin()", ""}),
	plant("lease-reads-rows-of-a-replaced-key", inSim("TestAReadUnderALeaseShowsNoPartOfAKeyThatIsReplaced"),
		edit{"coordinator/txn/lease.go", " || replaced {", " || replaced && false {"}),
	plant("trim-trusts-rows-that-have-drifted", inSim("TestATrimUnderALeaseKeepsWhatAnotherTrimHasKept"),
		edit{"coordinator/txn/lease.go", "drift.Happened = true", "drift.Happened = false"}),
	plant("rename-trusts-rows-that-have-drifted", inSim("TestARenameUnderALeaseTakesAnItemThatMovesMeanwhile"),
		edit{"internal/command/copy.go", "source.Elements.ForbidDrift()", ""}),
	plant("pop-leaves-a-member-with-a-later-stamp", inSim("TestABlockingPopAcrossGroupsRemovesAMemberThatArrivesMeanwhile"),
		edit{"internal/command/editor.go", "e.stamp.Above(e.Elements.Drift.Highest)", "e.stamp.Above(0)"}),
	plant("waiter-stays-with-a-forgotten-group", inSim("TestAWaiterWhoseGroupHasBeenForgottenIsAnswered"),
		edit{"coordinator/sender/exchange.go", "if forgotten && x.waiting() && x.bound() {", "if false {"}),
	plant("eviction-ignores-other-data-centres", inSim("TestAVolatilePolicySparesAKeyThatAnotherDataCentreHasPersisted"),
		edit{"coordinator/evict/evict.go", "level = request.EachSafeQuorum", "level = request.Quorum"}),
	plant("filter-misses-new-keys", inStorage("TestNewKeysOfADiskBoundStoreSkipTheEngineAndOldOnesAreFound"),
		edit{"storage/filter.go", "st.filter.add(pos)", "_ = pos"}),
	plant("cache-misses-a-write", inStorage("TestACachedRecordIsNeverStale"),
		edit{"storage/shard.go", "w.s.cache.update(now, entry.Cells())", "_ = entry"}),
	plant("cache-takes-an-overtaken-fetch", inStorage("TestARecordThatChangesDuringItsFetchIsNotCached"),
		edit{"storage/recordcache.go", "set.version != version || ", ""}),
	plant("cache-keeps-a-lost-record", inStorage("TestAQuarantinedRecordLeavesTheCache"),
		edit{"storage/damage.go", "s.cache = nil", "_ = s.cache"}),
}
