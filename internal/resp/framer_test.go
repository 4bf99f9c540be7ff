package resp

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var testLimits = Limits{Arguments: 4, ValueBytes: 16, InlineBytes: 40, RequestBytes: 60}

// frame feeds stream to a Framer, step bytes at a time.
func frame(stream string, step int) (requests [][]string, problem string) {
	var f Framer
	var input []byte
	for piece := range slices.Chunk([]byte(stream), step) {
		input = append(input, piece...)
		for {
			args, size, err := f.Next(input, nil, &testLimits)
			if err != nil {
				return requests, err.Reason
			}
			if size == 0 {
				break
			}
			words := []string{}
			for _, arg := range args {
				words = append(words, string(arg))
				_ = append(arg, "must not reach the next argument"[:8]...)
			}
			requests, input = append(requests, words), input[size:]
		}
	}
	return requests, ""
}

var streams = []struct{ stream, requests, problem string }{
	{"*2\r\n$3\r\nGET\r\n$0\r\n\r\n*1\r\n$2\r\n\r\n\r\n", `[["GET" ""] ["\r\n"]]`, ""},
	{"*0\r\n*-1\r\n\r\n\nPING\n", `[[] [] [] [] ["PING"]]`, ""},
	{"*2\r\n$3\r\nGET\r\n$1\r\na", `[]`, ""},
	{` SET  a"b c" "\x41\n\"\q" 'it\'s\n'` + "\r\n", `[["SET" "ab c" "A\n\"q" "it's\\n"]]`, ""},
	{"$4\r\nPING\r\n", `[["$4"] ["PING"]]`, ""},
	{"PING\r\nGET \"a\r\n", `[["PING"]]`, "unbalanced quotes in request"},
	{"GET 'a'b\r\n", `[]`, "unbalanced quotes in request"},
	{strings.Repeat(" ", 41), `[]`, "too big inline request"},
	{"a b c d e\r\n", `[]`, "invalid multibulk length: the limit is 4 arguments"},
	{"*5\r\n", `[]`, "invalid multibulk length: the limit is 4 arguments"},
	{"*9223372036854775807\r\n", `[]`, "invalid multibulk length"},
	{"*" + strings.Repeat("1", 30), `[]`, "invalid multibulk length"},
	{"*1\n", `[]`, "invalid multibulk length"},
	{"*1\r\n:1\r\n", `[]`, "expected '$', got ':'"},
	{"*1\r\n$-2\r\n", `[]`, "invalid bulk length"},
	{"*1\r\n$9223372036854775807\r\n", `[]`, "invalid bulk length"},
	{"*1\r\n$17\r\n", `[]`, "invalid bulk length: the limit is 16 bytes"},
	{"*1\r\n$1\r\nabc", `[]`, "a value does not end with CRLF"},
	{"*3\r\n" + strings.Repeat("$16\r\n0123456789abcdef\r\n", 2) + "$16\r\n", `[]`, "request is over the input limit of 60 bytes"},
}

func TestFraming(t *testing.T) {
	for _, c := range streams {
		requests, problem := frame(c.stream, len(c.stream))
		if got := fmt.Sprintf("%q", requests); got != c.requests || problem != c.problem {
			t.Errorf("%q: got %s, %q; want %s, %q", c.stream, got, problem, c.requests, c.problem)
		}
	}
}

func FuzzFramer(f *testing.F) {
	for _, c := range streams {
		f.Add(c.stream, uint8(0))
	}
	f.Fuzz(func(t *testing.T, stream string, step uint8) {
		whole, wholeProblem := frame(stream, len(stream)+1)
		pieces, problem := frame(stream, int(step)+1)
		if !slices.EqualFunc(whole, pieces, slices.Equal) || problem != wholeProblem {
			t.Fatalf("at once %q, %q; in pieces %q, %q", whole, wholeProblem, pieces, problem)
		}
		for _, words := range whole {
			again, problem := frame(string(AppendStrings(nil, words...)), 7)
			if !strings.Contains(problem, "input limit") && (len(again) != 1 || !slices.Equal(again[0], words)) {
				t.Fatalf("%q came back as %q, %q", words, again, problem)
			}
		}
	})
}

func FuzzParseInt(f *testing.F) {
	for _, text := range []string{"", "-", "0", "-0", "+1", "01", "12", "1x", "9223372036854775807", "9223372036854775808",
		"-9223372036854775808", "-9223372036854775809", "18446744073709551617"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := strconv.ParseInt(text, 10, 64)
		valid := err == nil && strconv.FormatInt(want, 10) == text
		if got, ok := ParseInt([]byte(text)); ok != valid || ok && got != want {
			t.Fatalf("ParseInt(%q) = %d, %t", text, got, ok)
		}
	})
}

func TestFramingDoesNotAllocate(t *testing.T) {
	var f Framer
	input, scratch := AppendStrings(nil, "SET", "key", "value"), make([][]byte, 3)
	allocations := testing.AllocsPerRun(100, func() {
		if _, size, _ := f.Next(input, scratch, &testLimits); size != len(input) {
			t.Fatalf("size is %d", size)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
