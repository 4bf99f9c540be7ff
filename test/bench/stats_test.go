package main

import (
	"testing"
	"time"
)

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func at(second int64) time.Time { return time.Unix(second, 0) }

func TestMedian(t *testing.T) {
	self := func(v float64) float64 { return v }
	equal(t, "of one", median([]float64{7}, self), 7)
	equal(t, "of three", median([]float64{9, 1, 2}, self), 2)
	equal(t, "of four", median([]float64{9, 1, 2, 4}, self), 3)
}

func TestPercentile(t *testing.T) {
	var values []int
	for v := 200; v > 0; v-- {
		values = append(values, v)
	}
	equal(t, "p0", percentile(values, 0), 1)
	equal(t, "p50", percentile(values, 50), 100)
	equal(t, "p99", percentile(values, 99), 198)
	equal(t, "p100", percentile(values, 100), 200)
	equal(t, "p99 of few", percentile([]int{1, 5}, 99), 5)
	equal(t, "of none", percentile([]int{}, 99), 0)
}

func TestRecoveryNeedsAnUnbrokenRun(t *testing.T) {
	r := recovery{limit: time.Second, need: 2}
	equal(t, "one quick request", r.observe(at(1), time.Second, true), false)
	equal(t, "a slow one", r.observe(at(2), 2*time.Second, true), false)
	equal(t, "a quick one", r.observe(at(4), 0, true), false)
	equal(t, "a quick error", r.observe(at(5), 0, false), false)
	equal(t, "the first of the run", r.observe(at(6), 0, true), false)
	equal(t, "the second", r.observe(at(7), 0, true), true)
	equal(t, "since", r.since, at(6))
}

func TestRecorderFindsGapsOfEachClient(t *testing.T) {
	r := newRecorder(2, at(0))
	r.record(0, at(0), at(1), "")
	r.record(1, at(0), at(2), "UNCERTAIN")
	r.record(0, at(2), at(3), "")
	r.record(1, at(2), at(5), "")
	first := r.take(at(5))
	equal(t, "a gap that spans an error", first.gap, 5*time.Second)
	equal(t, "errors", first.failed.String(), "1 UNCERTAIN")
	equal(t, "the worst latency", percentile(first.latencies, 100), 3*time.Second)

	second := r.take(at(10))
	equal(t, "a gap that is still open", second.gap, 7*time.Second)
	equal(t, "errors of the next period", second.failed.String(), "0")
	equal(t, "its requests", len(second.latencies), 0)
}

func TestSpeedRows(t *testing.T) {
	field := []*server{{name: "first", pids: []int{1}}, {name: "second"}}
	results := [][]result{{{100, 1, 9, 4}, {400, 3, 7, 6}, {200, 2, 8, 50}}, {{50, 1, 2, 0}}}
	equal(t, "table", speedRows(workload{"set", 16, usualShape}, field, results).String(), ""+
		"| SET -P 16 | first | 200 | 1.00 | 2.00 ms | 8.00 ms | 6.0 µs |\n"+
		"|---|---|---|---|---|---|---|\n"+
		"| SET -P 16 | second | 50 | 0.25 | 1.00 ms | 2.00 ms | unknown |\n")
}

func TestRunsHaveWholePipelines(t *testing.T) {
	equal(t, "requests", workload{"get", 16, usualShape}.requests(1000, 2*time.Second), 1600)
	equal(t, "the fewest", workload{"get", 16, usualShape}.requests(1, time.Second), 800)
}
