package command

import (
	"strconv"

	"dynonode/internal/record"
	"dynonode/internal/resp"
)

// A peak is an element whose number only rises, and merges to the highest. A head
// would keep the latest number instead. So each writer keeps its own highest in a
// total, and a reader takes the maximum where a counter would take the sum.

func peakOf(el record.Element) (peak int64) {
	for i := range el.Cells.Totals {
		if n, ok := resp.ParseInt(el.Cells.Totals[i].Sum); ok {
			peak = max(peak, n)
		}
	}
	return peak
}

// raisePeak sets a peak to n, which must not be below it. The total is born anew,
// so that it outlives a delete from elsewhere that this command comes after.
func (c *Call) raisePeak(e *Entry, t record.Type, name []byte, n int64) {
	total := record.Total{Writer: e.Writer, Birth: c.Stamp, Stamp: c.Stamp, Sum: strconv.AppendInt(nil, n, 10)}
	c.write(e, t, name, record.Record{Totals: []record.Total{total}})
}
