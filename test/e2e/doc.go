// Package e2e tests real dynonode processes as users meet them: through go-redis,
// redis-cli, redis-benchmark, signals, files and the admin routes. Faults of the
// network and the clock are in package sim.
//
// The tests wait for conditions and assert no speeds. Run with -v for the figures
// that they measure; -seed changes the moments and victims of the faults.
package e2e
