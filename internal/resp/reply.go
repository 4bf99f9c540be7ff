// Package resp speaks the Redis protocol: it frames requests and writes replies
// in RESP2 and RESP3. It does no I/O.
//
// Whatever the bytes are, framing takes time in proportion to their number,
// allocates nothing for a length that was only announced, and never panics.
package resp

import (
	"bytes"

	"github.com/tidwall/redcon"
)

// AppendOK appends the status OK.
func AppendOK(b []byte) []byte { return redcon.AppendOK(b) }

// AppendStatus appends a simple string.
func AppendStatus(b []byte, s string) []byte { return redcon.AppendString(b, s) }

// AppendError appends an error, whose text starts with a code such as ERR.
func AppendError(b []byte, text string) []byte { return redcon.AppendError(b, text) }

// AppendInt appends an integer.
func AppendInt(b []byte, n int64) []byte { return redcon.AppendInt(b, n) }

// AppendFlag appends the integer 1 or 0.
func AppendFlag(b []byte, set bool) []byte {
	if set {
		return AppendInt(b, 1)
	}
	return AppendInt(b, 0)
}

// AppendBulk appends a bulk string.
func AppendBulk(b, value []byte) []byte {
	// Without room for the framing, the closing CRLF could move a large value
	// a second time.
	const framing = 16
	if len(value) >= 1<<10 && cap(b)-len(b) < len(value)+framing {
		b = append(make([]byte, 0, 2*len(b)+len(value)+framing), b...)
	}
	return redcon.AppendBulk(b, value)
}

// AppendString appends a bulk string.
func AppendString(b []byte, s string) []byte { return redcon.AppendBulkString(b, s) }

// AppendArray appends the header of an array of n elements.
func AppendArray(b []byte, n int) []byte { return redcon.AppendArray(b, n) }

// AppendStrings appends an array of bulk strings.
func AppendStrings(b []byte, elements ...string) []byte {
	b = AppendArray(b, len(elements))
	for _, s := range elements {
		b = AppendString(b, s)
	}
	return b
}

// AppendNull appends the absence of a value.
func AppendNull(b []byte, resp3 bool) []byte {
	if resp3 {
		return append(b, "_\r\n"...)
	}
	return redcon.AppendNull(b)
}

// AppendNullArray appends the absence of an array.
func AppendNullArray(b []byte, resp3 bool) []byte {
	if resp3 {
		return AppendNull(b, true)
	}
	return AppendArray(b, -1)
}

// AppendMap appends the header of n pairs: a flat array in RESP2.
func AppendMap(b []byte, n int, resp3 bool) []byte {
	if resp3 {
		return retype(AppendArray(b, n), len(b), '%')
	}
	return AppendArray(b, 2*n)
}

// AppendSet appends the header of a set of n elements: an array in RESP2.
func AppendSet(b []byte, n int, resp3 bool) []byte {
	if resp3 {
		return retype(AppendArray(b, n), len(b), '~')
	}
	return AppendArray(b, n)
}

// AppendText appends text to be shown as it is: a bulk string in RESP2.
func AppendText(b []byte, text string, resp3 bool) []byte {
	if resp3 {
		return retype(AppendString(b, "txt:"+text), len(b), '=')
	}
	return AppendString(b, text)
}

// retype makes a RESP3 form out of the RESP2 form that has the same layout.
func retype(b []byte, at int, marker byte) []byte {
	b[at] = marker
	return b
}

// IsError reports whether reply is an error.
func IsError(reply []byte) bool { return len(reply) > 0 && reply[0] == '-' }

// IntOf returns the number in an integer reply, or 0 for any other reply.
func IntOf(reply []byte) int64 {
	if len(reply) < 4 || reply[0] != ':' {
		return 0
	}
	n, _ := ParseInt(reply[1 : len(reply)-2])
	return n
}

// BulkOf returns the bytes in a bulk string reply, or nil for any other reply.
func BulkOf(reply []byte) []byte {
	header, rest, _ := bytes.Cut(reply, []byte("\r\n"))
	if len(rest) < 2 || len(header) == 0 || header[0] != '$' {
		return nil
	}
	return rest[:len(rest)-2]
}
