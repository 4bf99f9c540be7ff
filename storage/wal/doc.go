// Package wal is a replica's write-ahead log. It knows records only as a kind and some bytes.
//
// Appends gather in memory. One goroutine writes and syncs all that has gathered, so many writes share a sync.
// The log is a run of segment files. Its user starts a new one at each checkpoint, and trims those that it no longer needs.
//
// Invariants:
//
//   - Records become durable in the order of their Seq.
//   - After a failed write or sync, nothing is appended until Resume.
//   - A replay drops a torn tail, and reports a broken record in the synced part as damage.
//   - A header or a sync record calls no byte synced that a power cut can take, even after a failed sync and a restart.
//
// Start with log.go, then writer.go. segment.go has the files, and replay.go reads them.
package wal
