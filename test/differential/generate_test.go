package differential

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// forms are the shapes of the random commands. A word in lower case stands for
// a generator's choice, and any other for itself.
var forms = strings.Split(`GET key,GET key,SET key value,SET key integer,SET key float,SET key value setoptions,
SET key integer setoptions,SETNX key value,SETEX key seconds value,PSETEX key millis value,GETSET key value,
GETDEL key,GETEX key getoptions,MGET keys,MSET pairs,MSETNX pairs,APPEND key value,STRLEN key,
SETRANGE key offset value,GETRANGE key index index,SUBSTR key index index,LCS key key lcsoptions,
INCR key,DECR key,INCRBY key integer,DECRBY key integer,INCRBYFLOAT key step,INCRBYFLOAT key step,
DEL keys,UNLINK key,EXISTS keys,TOUCH keys,TYPE key,PERSIST key,TTL key,PTTL key,EXPIRETIME key,PEXPIRETIME key,
EXPIRE key seconds equality,PEXPIRE key millis equality,EXPIREAT key unixseconds conditions,
PEXPIREAT key unixmillis conditions,PING,ECHO value,NOSUCH keys`, ",")

var (
	keys = []string{"a", "b", "c", "", "\x00\xff\r\n", "a b", "{t}1", "{t}2", "{t}3", strings.Repeat("long", 10000)}

	badNumbers = []string{"", " 1", "1 ", "+1", "01", "-0", "1.0", "x", "9223372036854775808", "-9223372036854775809"}
	integers   = []string{"0", "1", "-1", "10", "9223372036854775807", "9223372036854775806", "-9223372036854775808",
		"-9223372036854775807", "4611686018427387904"}
	floats = []string{"0.1", "-0.1", "1.5", "3.0e3", "1E-5", ".5", "5.", "+2", "-0", "1e17", "1e-17", "5e-18", "1e-20", "1e30", "-1e30",
		"0x10", "0X1.8p1", "0x.1", "0x", "0x1p", "1e", "e1", ".", "1_0", "1/2", "0b1", "010", "--1", "1e+-1", "1\x00", "inf", "-Infinity", "nan",
		"1e4932", "1.2e4932", "1e-4940", "1e-4951", "1e99999999999999999999", "0e99999999999999999999", "18446744073709551617"}
	// badTimes are invalid, or have passed, whatever their unit.
	badTimes = []string{"0", "-1", "-9223372036854775808", "-9223372036854776", "x", ""}
)

type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }
func (g generator) oneIn(n int) bool              { return g.IntN(n) == 0 }

func (g generator) command() []string {
	var args []string
	for word := range strings.FieldsSeq(g.pick(forms...)) {
		args = append(args, g.expand(word)...)
	}
	if g.oneIn(4) {
		args[0] = strings.ToLower(args[0])
	}
	switch {
	case g.oneIn(40):
		return args[:1+g.IntN(len(args))]
	case g.oneIn(40):
		return append(args, "extra")
	}
	return args
}

func (g generator) expand(word string) []string {
	switch word {
	case "keys":
		return g.repeat(1, 4, "key")
	case "pairs":
		return g.repeat(1, 3, "key value")
	case "setoptions":
		return g.repeat(1, 3, "NX", "XX", "get", "GET", "KEEPTTL", "EX seconds", "PX millis", "EXAT unixseconds", "PXAT unixmillis", "PERSIST")
	case "getoptions":
		return g.repeat(0, 2, "PERSIST", "EX seconds", "PX millis", "EXAT unixseconds", "PXAT unixmillis", "NX", "KEEPTTL")
	case "lcsoptions":
		return g.repeat(0, 3, "LEN", "IDX", "IDX", "WITHMATCHLEN", "MINMATCHLEN index")
	case "equality": // GT and LT between two relative times would hang on the millisecond
		return g.repeat(0, 2, "NX", "XX")
	case "conditions":
		return g.repeat(0, 2, "NX", "XX", "GT", "LT")
	}
	return []string{g.word(word)}
}

func (g generator) repeat(least, most int, choices ...string) []string {
	var args []string
	for range least + g.IntN(most-least+1) {
		for word := range strings.FieldsSeq(g.pick(choices...)) {
			args = append(args, g.word(word))
		}
	}
	return args
}

func (g generator) word(word string) string {
	switch word {
	case "key":
		return g.pick(keys...)
	case "value":
		return g.pick(g.text("abc", 12), g.text("abc", 40), g.text("\x00\xff\r\n\"", 5), g.text("0123456789", 3), "")
	case "integer":
		return g.pick(g.pick(integers...), g.pick(badNumbers...), strconv.Itoa(g.IntN(200)-100), strconv.Itoa(g.IntN(200)-100))
	case "float":
		return g.float()
	case "step":
		if runtime.GOARCH != "amd64" {
			return "x" // elsewhere Redis's long double has another width
		}
		return g.float()
	case "index":
		return g.mostly(strconv.Itoa(g.IntN(30)-15), slices.Concat(integers, badNumbers))
	case "offset":
		return g.mostly(strconv.Itoa(g.IntN(30)), []string{"-1", "536870912", "9223372036854775807", "x"})
	// No time ends while the test runs, so both sides always see the same keys.
	case "seconds":
		return g.mostly(strconv.Itoa(100000+g.IntN(1000)), append(badTimes, "9223372036854775", "9223372036854776"))
	case "millis":
		return g.mostly(strconv.Itoa(100000000+g.IntN(1000000)), append(badTimes, "9223372036854775807"))
	case "unixseconds":
		return g.mostly(strconv.Itoa(8000000000+g.IntN(3)), append(badTimes, "1", "9223372036854775", "9223372036854776"))
	case "unixmillis":
		return g.mostly(strconv.Itoa(8000000000000+500*g.IntN(5)), append(badTimes, "1", "9223372036854775000"))
	}
	return word
}

func (g generator) mostly(usual string, rare []string) string {
	if g.oneIn(5) {
		return g.pick(rare...)
	}
	return usual
}

func (g generator) text(alphabet string, longest int) string {
	text := make([]byte, g.IntN(longest+1))
	for i := range text {
		text[i] = alphabet[g.IntN(len(alphabet))]
	}
	return string(text)
}

func (g generator) float() string {
	return g.pick(g.pick(floats...), g.word("integer"), fmt.Sprintf("%.*f", g.IntN(22), g.NormFloat64()*100),
		fmt.Sprintf("%.*fe%d", g.IntN(22), g.NormFloat64(), g.IntN(44)-22))
}
