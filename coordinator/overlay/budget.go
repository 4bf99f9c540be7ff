package overlay

import (
	"slices"

	"dynonode/coordinator/request"
	"dynonode/internal/collection"
	"dynonode/internal/command"
)

// Most commands touch a few rows, however large their keys. But LTRIM, COPY or ZUNIONSTORE may go through all
// of them, with the store locked. So on a large collection a command gets a budget of rows. If that runs out
// it is stopped as Long, and runs again under leases, beside the other commands.
const (
	// A collection's rows are counted if it has largeElements, or largeBytes.
	largeElements, largeBytes = 1024, 8 << 20
	// A long row counts once more for every rowBytes of its value.
	rowBytes = 512
	// The budgets last for 10 to 20 ms. A write costs more for each row, since every replica has to merge it.
	// They last far longer if the rows come from the disk: see walkTimer.
	readBudget, writeBudget = 1 << 17, 1 << 14
	// byteBudget is the most of a string that a command may go through, and the longest reply of a read. Rows are
	// counted as they are read, which is too late for these: the memory for a string or a reply is taken all at once.
	// So a string is measured before the run, and a reply before it is built. Neither check covers the other. GETDEL
	// is not a read, and an MGET that names one value many times has a long reply without a long string.
	byteBudget = 128 << 20
	// manyArguments is the number from which a command that adds or removes its arguments is Long at once.
	manyArguments = 1 << 14
	// changeBudget bounds the bytes that updates change, and so an entry: a short command can copy a long value.
	changeBudget = 16 << 20
)

// budgetedRows shows no more rows once the budget of its run is spent.
type budgetedRows struct {
	rows collection.Rows
	run  *indirectRun
}

func (b budgetedRows) spend() (ok bool) {
	b.run.budget--
	if b.run.budget < 0 {
		b.run.stopped = true
		return false
	}
	if b.run.walk.poll(b.run.budget) {
		b.run.stopped = true
	}
	return !b.run.stopped
}

func (b budgetedRows) Get(key []byte) []byte {
	if !b.spend() {
		return nil
	}
	value := b.rows.Get(key)
	b.run.budget -= len(value) / rowBytes
	return value
}

func (b budgetedRows) From(key []byte, reverse bool) func() collection.Row {
	next := b.rows.From(key, reverse)
	return func() collection.Row {
		if !b.spend() {
			return collection.Row{}
		}
		row := next()
		b.run.budget -= len(row.Value) / rowBytes
		return row
	}
}

func (b budgetedRows) Before(goal collection.Goal) (collection.Landmark, bool) {
	return collection.LandmarkBefore(b.rows, goal)
}

func isLarge(e *command.Entry) bool {
	return e.Elements != nil && (e.Elements.Size >= largeElements || e.Elements.Bytes >= largeBytes)
}

// mayBeLong reports whether a command on the present entries has to run under a budget.
func (o *Overlay) mayBeLong(r *request.Request) bool {
	if o.Unbudgeted {
		return false
	}
	for _, e := range o.call.Entries {
		if isLarge(e) {
			return r.Spec.MayWalk(r.Args) || o.meetsExpiredFields(r)
		}
	}
	return false
}

// meetsExpiredFields reports whether a command on the present entries starts by deleting fields, even if it is a read.
func (o *Overlay) meetsExpiredFields(r *request.Request) bool {
	return slices.ContainsFunc(o.call.Entries, func(e *command.Entry) bool { return r.Spec.MeetsExpiredFields(e, r.Args, o.call.Now) })
}

// isLongAtOnce reports whether a command on the present entries is known to be Long without running it.
func (o *Overlay) isLongAtOnce(r *request.Request) bool {
	if o.Unbudgeted {
		return false
	}
	return writesManyElements(r) || r.Spec.ReadsStringBytes(byteBudget, o.call.Entries, r.Args)
}

// writesManyElements reports whether a command writes so many elements that it is Long whatever its keys hold.
func writesManyElements(r *request.Request) bool {
	if r.Kind != command.Update {
		return false
	}
	return len(r.Args) >= manyArguments && len(r.Keys) == 1 || r.Spec.UnpacksTo(manyArguments, r.Args)
}

// changedSince returns about how many bytes of changes an entry has gained since an earlier state of it.
func changedSince(e, earlier *command.Entry) int {
	size := max(e.Delta.Size()-earlier.Delta.Size(), 0)
	for i := len(earlier.Changed); i < len(e.Changed); i++ {
		size += e.Changed[i].Size()
	}
	return size
}

// admitChange counts what a command has changed. It reports false, which makes the command Long, if the Overlay has no room
// for that. One that has changed little more than it has brought is always admitted.
func (o *Overlay) admitChange(r *request.Request, size int) bool {
	const little = 4 * command.ChunkSize
	if o.changed+size > changeBudget && !o.Unbudgeted && size > little+request.SizeOf([]*request.Request{r}) {
		return false
	}
	o.changed += size
	return true
}
