// Package engine keeps ordered tables of rows on disk, in bbolt or in Pebble. Of what the rows mean it knows only the format's number.
//
// One goroutine makes the updates, and any number read snapshots meanwhile.
//
// Invariants:
//
//   - Every value is sealed with checksums, one of which covers its key. A row that a snapshot gives has an intact key.
//   - Damage is an error, never a panic or a hang, and never a row that seems absent.
//   - A full disk is an error, after which the same update can be made again.
//
// Start with engine.go, which has the interfaces. bolt.go is the default engine, and pebble.go the other.
package engine
