package resp

import (
	"math"
	"strconv"
)

// AppendDouble appends a number with the 17 significant digits that Redis 7.0
// prints: a bulk string in RESP2.
func AppendDouble(b []byte, f float64, resp3 bool) []byte {
	var scratch [32]byte
	return AppendDoubleText(b, formatDouble(scratch[:0], f), resp3)
}

// AppendDoubleText is AppendDouble for a number that is already printed.
func AppendDoubleText(b, text []byte, resp3 bool) []byte {
	if resp3 {
		return append(append(append(b, ','), text...), "\r\n"...)
	}
	return AppendBulk(b, text)
}

func formatDouble(b []byte, f float64) []byte {
	switch {
	case math.IsInf(f, 1):
		return append(b, "inf"...)
	case math.IsInf(f, -1):
		return append(b, "-inf"...)
	case f != 0 && math.Abs(f) < 1e17 && f == math.Trunc(f): // the same digits, sooner
		return strconv.AppendInt(b, int64(f), 10)
	}
	return strconv.AppendFloat(b, f, 'g', 17, 64)
}
