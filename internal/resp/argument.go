package resp

import "math"

// ParseInt reads an integer as strictly as Redis does: only the text that
// printing the number would give, so no "+1", "01", "-0" or spaces.
func ParseInt(b []byte) (int64, bool) {
	if len(b) == 1 && b[0] == '0' {
		return 0, true
	}
	negative := len(b) > 0 && b[0] == '-'
	if negative {
		b = b[1:]
	}
	const maxDigits = 19 // any 19 digits fit a uint64
	if len(b) == 0 || len(b) > maxDigits || b[0] == '0' {
		return 0, false
	}
	var n uint64
	for _, c := range b {
		if c < '0' || c > '9' {
			return 0, false
		}
		n = n*10 + uint64(c-'0')
	}
	switch {
	case negative && n <= -math.MinInt64:
		return int64(-n), true
	case n <= math.MaxInt64:
		return int64(n), true
	}
	return 0, false
}

// Is reports whether arg is the lower-case word, in any ASCII letter case.
func Is(arg []byte, word string) bool {
	if len(arg) != len(word) {
		return false
	}
	for i, c := range arg {
		if lower(c) != word[i] {
			return false
		}
	}
	return true
}

// AppendLower appends arg with its ASCII letters in lower case.
func AppendLower(b, arg []byte) []byte {
	for _, c := range arg {
		b = append(b, lower(c))
	}
	return b
}

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + ('a' - 'A')
	}
	return c
}

// Excerpt returns as much of arg as an error reply quotes: at most limit bytes,
// and none from a zero byte on.
func Excerpt(arg []byte, limit int) string {
	n := 0
	for n < min(len(arg), limit) && arg[n] != 0 {
		n++
	}
	return string(arg[:n])
}
