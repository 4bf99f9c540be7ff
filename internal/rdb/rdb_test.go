package rdb

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// realFile was written by Redis 7.0.15, after the commands of testdata/redis-7.0.txt.
// internal/transfer and test/differential check larger values against a running Redis.
func realFile(t testing.TB) []byte {
	data, err := os.ReadFile("testdata/redis-7.0.rdb")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// describe reads all of a file, and returns a line for each key, sorted.
func describe(data []byte) (lines []string, _ error) {
	r, err := NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	for {
		key, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		words := []string{fmt.Sprintf("%d/%s", key.DB, key.Name) + suffix(key.ExpireAt), key.Module}
		state, err := r.Value(func(el Element) error {
			words = append(words, describeElement(key.Type, el))
			return nil
		})
		if err != nil {
			return nil, err
		}
		if key.Type == Stream {
			words = append(words, describeState(state))
		}
		lines = append(lines, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
	}
	slices.Sort(lines)
	for _, code := range r.Libraries {
		lines = append(lines, fmt.Sprintf("%.14s", code))
	}
	return append(lines, r.Modules...), r.Verify()
}

func suffix(expireAt int64) string {
	if expireAt == 0 {
		return ""
	}
	return fmt.Sprint("@", expireAt)
}

func describeElement(t Type, el Element) string {
	switch t {
	case SortedSet:
		return fmt.Sprintf("%s=%v", el.Name, el.Score)
	case Hash:
		return fmt.Sprintf("%s=%s%s", el.Name, el.Value, suffix(el.ExpireAt))
	case Stream:
		return fmt.Sprintf("%s%s", el.ID, el.Fields)
	}
	return string(el.Name) + string(el.Value)
}

func describeState(s StreamState) string {
	text := fmt.Sprint("last ", s.Last, " deleted ", s.MaxDeleted, " added ", s.Added)
	for _, g := range s.Groups {
		text += fmt.Sprintf(", %s at %s read %d", g.Name, g.Last, g.Read)
		for _, p := range g.Pending {
			text += fmt.Sprintf(" %s:%s:%d", p.ID, g.Consumers[p.Owner].Name, p.Deliveries)
		}
	}
	return text
}

func expectKeys(t *testing.T, data []byte, want ...string) {
	t.Helper()
	if got, err := describe(data); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v and\n%s\nwant\n%s", err, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestAFileOfRedis70(t *testing.T) {
	expectKeys(t, realFile(t),
		"0/compressed "+strings.Repeat("abc", 14),
		"0/hash f=v",
		"0/integer -70000",
		"0/intset -70000 3",
		"0/list a 127 -4096 32767 -8388608 2147483647 -9223372036854775808",
		"0/listpack-hash f=v n=1",
		"0/listpack-zset a=-Inf b=0.1 c=3",
		"0/set member",
		"0/text@99999999999999 hello",
		"0/zset a=1e+300",
		"15/stream 1-1[f a] 2-0[g b h c] 4-1[f e] last 4-1 deleted 3-1 added 4, "+
			"late at 4-1 read -1, workers at 3-1 read 3 1-1:ann:1 2-0:bob:7 3-1:ann:1",
		"#!lua name=lib")
}

func str(s string) string    { return string(appendLength(nil, uint64(len(s)))) + s }
func millis(at int64) string { return string(binary.LittleEndian.AppendUint64(nil, uint64(at))) }

func listpackOf(items ...string) string {
	var b listpackBuilder
	for _, item := range items {
		b.addString([]byte(item))
	}
	return string(appendListpack(nil, b, listpackBuilder{}))
}

// ziplistOf takes items that are encoded already. The offsets that only a backward reader needs are 0.
func ziplistOf(items ...string) string {
	body := "\x00" + strings.Join(items, "\x00") + "\xff"
	return str(string([]byte{byte(10 + len(body)), 0, 0, 0, 0, 0, 0, 0, byte(len(items)), 0}) + body)
}

const (
	noChecksum = "\xff\x00\x00\x00\x00\x00\x00\x00\x00"
	rawID51    = "\x00\x00\x00\x00\x00\x00\x00\x05\x00\x00\x00\x00\x00\x00\x00\x01"
	jsonModule = "\x81\x45\xe2\x52\x38\xdf\x91\x2c\x03"
)

// builtFiles are made by the formats' descriptions, for the versions that have no server here.
var builtFiles = func() map[string][]string {
	node := "\x01" + str(rawID51) + listpackOf("1", "0", "1", "f", "0", "2", "0", "0", "v", "4")
	pending := "\x01" + rawID51 + millis(1000) + "\x02"
	return map[string][]string{
		"REDIS0004\xfd\x10\x00\x00\x00\x09\x01h" + str("\x01\x01f\x01\x02v..\xff") + "\x03\x01z\x02\x01a\x031.5\x01b\xfe\xff": {
			"0/h@16000 f=v", "0/z a=1.5 b=+Inf"},
		"REDIS0009\xf8\x05\x0e\x01l\x02" + ziplistOf("\x01a", "\xf1", "\xfd", "\xfe\x80") +
			ziplistOf("\xc0\x00\x80", "\xf0\xff\xff\xff", "\xd0\x00\x00\x00\x01", "\xe0"+millis(1<<40), "\x40\x01b", "\x80\x00\x00\x00\x01c") +
			"\x0d\x01h" + ziplistOf("\x01f", "\x01v") + "\x0c\x01z" + ziplistOf("\x01a", "\xf3") + noChecksum: {
			"0/h f=v", "0/l a 0 12 -128 -32768 -1 16777216 1099511627776 b c", "0/z a=2"},
		"REDIS0009\x0f\x01s" + node + "\x01\x05\x01\x01\x01g\x05\x01" + pending + "\x01\x01c" + millis(1) + "\x01" + rawID51 + noChecksum: {
			"0/s 5-1[f v] last 5-1 deleted 0-0 added 1, g at 5-1 read -1 5-1:c:2"},
		"REDIS0009\xf7" + jsonModule + "\x02\x01\x00\x07\x01j" + jsonModule + "\x05\x02{}\x04" + millis(0) + "\x03....\x01\x01\x00\x00\x01k\x01v" + noChecksum: {
			"0/j ReJSON-RL", "0/k v", "ReJSON-RL"},
		"REDIS0011\x14\x01m" + listpackOf("a", "b") + "\x12\x01l\x01\x01\x03big" + "\x15\x01s" + node + "\x01\x06\x00\x05\x01\x06\x00\x02" +
			"\x01\x01g\x05\x01\x01" + pending + "\x01\x01c" + millis(1) + millis(2) + "\x01" + rawID51 + noChecksum: {
			"0/l big", "0/m a b", "0/s 5-1[f v] last 6-0 deleted 6-0 added 2, g at 5-1 read 1 5-1:c:2"},
		"REDIS0012\xf4\x01\x02\x00\x18\x01h" + millis(5000) + "\x03\x01\x01a\x011\x0b\x01b\x012\x00\x01c\x013" +
			"\x19\x01p" + millis(7000) + listpackOf("a", "1", "7000", "b", "2", "0") + noChecksum: {
			"0/h a=1@5000 b=2@5010 c=3", "0/p a=1@7000 b=2"},
		"VALKEY080\x16\x01h\x02\x01a\x011" + millis(5000) + "\x01b\x012" + millis(-1) + noChecksum: {
			"0/h a=1@5000 b=2"},
	}
}()

func TestTheEncodingsOfOtherVersions(t *testing.T) {
	for data, want := range builtFiles {
		expectKeys(t, []byte(data), want...)
	}
}

func TestAnyDamageIsFound(t *testing.T) {
	good := realFile(t)
	for i := range good {
		flipped := bytes.Clone(good)
		flipped[i] ^= 1
		for _, data := range [][]byte{flipped, good[:i]} {
			if _, err := describe(data); err == nil {
				t.Fatalf("damage at byte %d went unnoticed", i)
			}
		}
	}
}

func TestErrorsSayWhere(t *testing.T) {
	good := string(realFile(t))
	for data, want := range map[string]string{
		good[:strings.Index(good, "hello")+2]: `in the key "text" of database 0`,
		good[:strings.Index(good, "hello")+5]: `after the key "text" of database 0`,
		good + "*1\r\n":                       "append-only file",
		"REDIS0012\x16\x01h":                  `the key "h" has the unknown type 22`,
		"REDIS0010\xfa\x08aof-base\xc0\x01":   "append-only file",
		"REDIS0013":                           "version 13",
		"\x1f\x8b":                            "does not begin as an RDB file",
	} {
		if _, err := describe([]byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestValuesComeBackAsTheyWereWritten(t *testing.T) {
	// The lengths are those at which a listpack, or the file's window, changes its ways.
	text := rapid.OneOf(
		rapid.SliceOfBytesMatching(`-?[0-9]{1,11}|[a-z]{0,3}`),
		rapid.Map(rapid.SampledFrom([]int{63, 64, 125, 126, 4095, 4096, 16377, 16378, windowBytes}), func(n int) []byte { return make([]byte, n) }))
	rapid.Check(t, func(t *rapid.T) {
		kind := Type(rapid.IntRange(int(String), int(Stream)).Draw(t, "type"))
		count := 1
		if kind != String {
			count = rapid.IntRange(1, 8).Draw(t, "count")
		}
		e := NewEncoder(kind)
		var want []string
		var id StreamID
		for range count {
			id = StreamID{id.MS + rapid.Uint64Range(1, 1<<60).Draw(t, "step"), rapid.Uint64().Draw(t, "sequence")}
			el := Element{ID: id, Score: rapid.Float64().Draw(t, "score"), Fields: [][]byte{text.Draw(t, "name"), text.Draw(t, "value")}}
			if kind != String && kind != List {
				el.Name = el.Fields[0]
			}
			if kind != Set {
				el.Value = el.Fields[1]
			}
			e.Add(el)
			want = append(want, describeElement(kind, el))
		}
		e.End(StreamState{Last: id})

		var file bytes.Buffer
		w := NewWriter(&file)
		if err := errors.Join(w.Key(Key{Name: []byte("k")}, e, nil), w.Close()); err != nil {
			t.Fatal(err)
		}
		r, _ := NewReader(bytes.NewReader(file.Bytes()), int64(file.Len()))
		_, keyErr := r.Next()
		p, payloadErr := OpenPayload(e.Payload())
		fromPayload := func(visit func(Element) error) (StreamState, error) { return p.Read(math.MaxInt64, visit) }
		for _, read := range []func(func(Element) error) (StreamState, error){r.Value, r.Value, fromPayload} {
			var got []string
			_, err := read(func(el Element) error {
				got = append(got, describeElement(kind, el))
				return nil
			})
			if err := errors.Join(err, keyErr, payloadErr, r.Verify()); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("got %.40q, %v", got, err)
			}
		}
	})
}

func FuzzFile(f *testing.F) {
	f.Add(realFile(f))
	for data := range builtFiles {
		f.Add([]byte(data))
	}
	f.Fuzz(func(_ *testing.T, data []byte) { _, _ = describe(data) })
}

// FuzzPayload signs its input, which could not pass the checksum otherwise. Whatever is
// accepted must be within the budget, and must be accepted again once it has been encoded.
func FuzzPayload(f *testing.F) {
	files := [][]byte{realFile(f)}
	for data := range builtFiles {
		files = append(files, []byte(data))
	}
	for _, data := range files {
		r, _ := NewReader(bytes.NewReader(data), int64(len(data)))
		for _, err := r.Next(); err == nil; _, err = r.Next() {
			_, _ = r.Value(func(Element) error { return nil })
			f.Add(append([]byte{byte(r.encoding)}, data[r.valueAt:r.Offset()]...))
		}
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		const budget = 64 << 10
		p, err := OpenPayload(appendFooter(bytes.Clone(value), redis74))
		if err != nil || p.Type == Module {
			return
		}
		e := NewEncoder(p.Type)
		state, err := p.Read(budget, func(el Element) error {
			e.Add(el)
			return nil
		})
		if len(e.Body) > 2*budget+len(value) {
			t.Fatalf("%d bytes were unpacked", len(e.Body))
		}
		if err != nil {
			return
		}
		e.End(state)
		again, _ := OpenPayload(e.Payload())
		if got, err := again.Read(math.MaxInt64, func(Element) error { return nil }); err != nil || !reflect.DeepEqual(got, state) {
			t.Fatalf("got %+v and %v, want %+v", got, err, state)
		}
	})
}
