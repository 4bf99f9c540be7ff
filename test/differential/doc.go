// Package differential sends the same commands to dynonode and to a real
// redis-server, and compares the replies byte for byte. Where Redis leaves
// something open (order, chance, the time), it compares what is fixed.
//
// The commands come from a seed, which -seed changes; -steps makes a longer run.
package differential
