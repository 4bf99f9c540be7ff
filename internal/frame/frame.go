// Package frame is the record framing that the log and the hint segments share.
//
// A record is:
//
//	length  4 bytes, big-endian: the size of the body, never zero
//	crc     4 bytes, big-endian: IEEE CRC-32 of the body
//	body
//
// The CRC of nothing is zero, so without the rule on lengths zeroed space would
// read as a run of empty records. A reader stops for good at the first record
// that is short or bad: nothing marks where the next one begins.
package frame

import (
	"encoding/binary"
	"hash/crc32"
	"math"
)

const (
	// HeaderSize is the number of bytes before a record's body.
	HeaderSize = 8
	// MaxBody is the size of the largest body.
	MaxBody int64 = math.MaxUint32
)

// Begin appends a blank header to b. The caller appends the body, and then calls
// End with the length that b had before.
func Begin(b []byte) []byte { return append(b, make([]byte, HeaderSize)...) }

// End fills in the header at b[start:], for a body that is the rest of b. It
// panics if the body is empty or longer than MaxBody.
func End(b []byte, start int) {
	body := b[start+HeaderSize:]
	if len(body) == 0 || int64(len(body)) > MaxBody {
		panic("frame: the body is empty or too long")
	}
	binary.BigEndian.PutUint32(b[start:], uint32(len(body)))
	binary.BigEndian.PutUint32(b[start+4:], crc32.ChecksumIEEE(body))
}
