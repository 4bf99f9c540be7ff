package request

import "time"

// Allowance is the time that is added to a timeout for each whole MiB of data. A huge value takes long however
// healthy the cluster is.
type Allowance time.Duration

// For returns the time to add for so many bytes.
func (a Allowance) For(bytes int) time.Duration { return time.Duration(bytes>>20) * time.Duration(a) }

// MaxStagedBytes bounds the changes of transactions that a group holds at one time. A promise to a new steward carries
// them all.
const MaxStagedBytes = 900 << 20
