package coordinator

import "sync/atomic"

const (
	// retryCost is how many rounds pay for one retry or hedge.
	retryCost = 10
	// maxDebt is the burst that a quiet node may spend at once.
	maxDebt = 100 * retryCost
)

// budget keeps retries and hedges to a tenth of the traffic, so that trouble
// cannot feed on itself.
type budget struct{ debt atomic.Int64 }

func (b *budget) earn() {
	if b.debt.Load() > 0 {
		b.debt.Add(-1)
	}
}

func (b *budget) spend() bool {
	if b.debt.Load() >= maxDebt {
		return false
	}
	b.debt.Add(retryCost)
	return true
}
