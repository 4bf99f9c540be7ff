package admin

import "time"

// Activity is the body of /activity: the node's last few minutes, oldest first.
type Activity struct {
	Samples []Sample `json:"samples"`
	Events  []Event  `json:"events"`
}

// Sample describes the seconds that ended at Time.
type Sample struct {
	Time time.Time `json:"time"`
	// Commands and Failures are per second. Failures are NOQUORUM, TRYAGAIN and UNCERTAIN.
	Commands float64 `json:"commands"`
	Failures float64 `json:"failures"`
	// Median and P99 are the times of batches, and zero if there was none.
	Median float64 `json:"p50_seconds"`
	P99    float64 `json:"p99_seconds"`
	// Hints is the backlog of the whole cluster, as far as the node has heard.
	Hints int64 `json:"hints"`
}

// Event is a line of the node's log.
type Event struct {
	Time    time.Time `json:"time"`
	Level   string    `json:"level"`
	Message string    `json:"message"`
	Details string    `json:"details"`
	// Count is how often it came in a row. Time is that of the last.
	Count int `json:"count"`
}

// Ring is the body of /ring: the slots of each data centre, grouped by their owners.
type Ring struct {
	Epoch uint32           `json:"epoch"`
	DCs   map[string][]Arc `json:"dcs"`
}

// Arc counts the slots that have the same owners, in the same order of stewardship.
type Arc struct {
	Owners []string `json:"owners"`
	Slots  int      `json:"slots"`
}

// Location is the body of /locate.
type Location struct {
	Slot int `json:"slot"`
	// Replicas are as DYNO.REPLICAS names them.
	Replicas []string `json:"replicas"`
}
