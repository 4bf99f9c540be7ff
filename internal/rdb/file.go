package rdb

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
)

// A file is "REDIS" and four digits of its version, or "VALKEY" and three. Records follow, each
// of which begins with one of these bytes or else is a key: its encoding, its name and its value.
const (
	opSlotSizes     = 244
	opLibrary       = 245
	opModuleData    = 247
	opIdleTime      = 248 // of the next key, as are the frequency and the expiry times
	opFrequency     = 249
	opProperty      = 250
	opDatabaseSizes = 251
	opExpiryMillis  = 252
	opExpirySeconds = 253
	opDatabase      = 254
	opEnd           = 255 // then the checksum of all before it, or zeros if that was turned off

	headerBytes = 9
)

// Key is what a file says of a key before its value.
type Key struct {
	DB   int
	Name []byte
	Type Type
	// Module names the type, if that is Module.
	Module string
	// ExpireAt is in Unix milliseconds, and zero for never.
	ExpireAt int64
}

// Reader reads a file key by key. It leaves the checksum to Verify.
type Reader struct {
	// Libraries has the code of the function libraries that have been passed so far.
	Libraries [][]byte
	// Modules names those whose data outside of any key has been passed.
	Modules []string
	// StreamDB is the database in which the replication stream after a snapshot begins.
	StreamDB int

	in      *input
	version int
	db      int

	// key is the latest one, unless its Type is zero. Its value begins at valueAt.
	key      Key
	encoding encoding
	valueAt  int64
	// passed is set while the input is behind that value.
	passed bool
}

// NewReader checks the file's header.
func NewReader(file io.ReaderAt, size int64) (*Reader, error) {
	in := fileInput(file, size)
	header := in.take(headerBytes)
	if !in.ok() && !errors.Is(in.err, errCutShort) {
		return nil, in.err
	}
	digits, found := bytes.CutPrefix(header, []byte("REDIS"))
	if !found {
		digits, found = bytes.CutPrefix(header, []byte("VALKEY"))
	}
	version, err := strconv.Atoi(string(digits))
	if !found || err != nil {
		return nil, errors.New("it does not begin as an RDB file does")
	}
	if !knownVersion(version) {
		return nil, fmt.Errorf("it has version %d of the format, and only those up to Redis 7.4's and Valkey 9.0's are known", version)
	}
	return &Reader{in: in, version: version, passed: true}, nil
}

// Offset returns how much of the file has been read.
func (r *Reader) Offset() int64 { return r.in.offset() }

// Next returns the next key, or io.EOF at the end of a whole file.
func (r *Reader) Next() (Key, error) {
	if !r.passed {
		if _, err := r.Value(func(Element) error { return nil }); err != nil {
			return Key{}, err
		}
	}
	in := r.in
	var expireAt int64
	for in.ok() {
		switch op := in.byte(); op {
		case opExpiryMillis:
			expireAt = expiryOf(in.signed(8))
		case opExpirySeconds:
			expireAt = expiryOf(1000 * in.signed(4))
		case opEnd:
			if r.version >= firstWithChecksum {
				in.take(8)
			}
			in.require(in.left() == 0, "more follows its end, as in an append-only file")
			if in.ok() {
				return Key{}, io.EOF
			}
		default:
			if !r.readRecord(op) && r.readKey(encoding(op), expireAt) {
				return r.key, nil
			}
		}
	}
	if r.key.Type == 0 {
		return Key{}, fmt.Errorf("before the first key, at byte %d: %w", in.offset(), in.err)
	}
	return Key{}, r.damage("after")
}

// readRecord reports false if op begins a key.
func (r *Reader) readRecord(op byte) bool {
	switch in := r.in; op {
	case opDatabase:
		db := in.length()
		in.require(db <= math.MaxInt32, "a database has an impossible number")
		r.db = int(db)
	case opProperty:
		name := in.string()
		value := in.string()
		in.require(string(name) != "aof-base" || string(value) != "1", "it is only the base of an append-only file")
		if db, err := strconv.Atoi(string(value)); err == nil && string(name) == "repl-stream-db" {
			r.StreamDB = max(db, 0)
		}
	case opLibrary:
		r.Libraries = append(r.Libraries, bytes.Clone(in.string()))
	case opModuleData:
		if name := moduleName(in); !slices.Contains(r.Modules, name) {
			r.Modules = append(r.Modules, name)
		}
		skipModuleData(in)
	case opSlotSizes:
		in.length()
		fallthrough
	case opDatabaseSizes:
		in.length()
		fallthrough
	case opIdleTime:
		in.length()
	case opFrequency:
		in.byte()
	default:
		return false
	}
	return true
}

func (r *Reader) readKey(e encoding, expireAt int64) (ok bool) {
	key := Key{DB: r.db, Name: r.in.string(), ExpireAt: expireAt}
	var err error
	key.Type, err = e.typeIn(r.version)
	if err != nil {
		r.in.fail(fmt.Errorf("the key %.200q has the %w", key.Name, err))
	}
	if key.Type == Module {
		key.Module = moduleName(r.in)
	}
	if !r.in.ok() {
		return false
	}
	r.key = key
	r.encoding = e
	r.valueAt = r.in.offset()
	r.passed = false
	return true
}

// Value gives each element of the latest key to visit, and returns visit's error as it is. Every
// call begins at the first element.
func (r *Reader) Value(visit func(Element) error) (StreamState, error) {
	var visitErr error
	r.in.rewind(r.valueAt)
	state, err := decode(r.in, r.encoding, func(el Element) error {
		visitErr = visit(el)
		return visitErr
	})
	r.passed = err == nil
	if err != nil && visitErr == nil {
		err = r.damage("in")
	}
	return state, err
}

func (r *Reader) damage(where string) error {
	return fmt.Errorf("%s the key %.200q of database %d, at byte %d: %w", where, r.key.Name, r.key.DB, r.in.offset(), r.in.err)
}

// Verify compares the file with its checksum, if it has one.
func (r *Reader) Verify() error {
	if r.version < firstWithChecksum {
		return nil
	}
	in := fileInput(r.in.file, r.in.size)
	var sum uint64
	for in.left() > 8 && in.ok() {
		sum = checksum(sum, in.take(uint64(min(in.left()-8, windowBytes))))
	}
	stored := in.little(8)
	in.require(stored == 0 || stored == sum, "its checksum does not match, and does not tell which key has changed")
	return in.err
}

// Writer writes a file that Redis 7.0 loads.
type Writer struct {
	out     *bufio.Writer
	summer  *summingWriter
	db      int
	scratch []byte
}

type summingWriter struct {
	out io.Writer
	sum uint64
}

func (s *summingWriter) Write(b []byte) (int, error) {
	s.sum = checksum(s.sum, b)
	return s.out.Write(b)
}

// NewWriter writes the header.
func NewWriter(out io.Writer) *Writer {
	summer := &summingWriter{out: out}
	w := &Writer{out: bufio.NewWriterSize(summer, windowBytes), summer: summer, db: -1}
	fmt.Fprintf(w.out, "REDIS%04d", redis70)
	return w
}

// Library writes the code of a function library.
func (w *Writer) Library(code []byte) error {
	_, err := w.out.Write(appendString([]byte{opLibrary}, code))
	return err
}

// Key writes a key whose value has had its End. If a part of the body has been moved out of the
// Encoder, moved gives it back. Otherwise it is nil.
func (w *Writer) Key(key Key, value *Encoder, moved io.Reader) error {
	b := w.scratch[:0]
	if key.DB != w.db {
		b = appendLength(append(b, opDatabase), uint64(key.DB))
		w.db = key.DB
	}
	if key.ExpireAt != 0 {
		b = binary.LittleEndian.AppendUint64(append(b, opExpiryMillis), uint64(key.ExpireAt))
	}
	b = appendString(append(b, byte(value.encoding)), key.Name)
	w.scratch = value.appendHead(b)
	if _, err := w.out.Write(w.scratch); err != nil {
		return err
	}
	if moved != nil {
		if _, err := w.out.ReadFrom(moved); err != nil {
			return err
		}
	}
	_, err := w.out.Write(value.Body)
	return err
}

// Close ends the file. It does not close the io.Writer.
func (w *Writer) Close() error {
	if err := errors.Join(w.out.WriteByte(opEnd), w.out.Flush()); err != nil {
		return err
	}
	_, err := w.summer.out.Write(binary.LittleEndian.AppendUint64(nil, w.summer.sum))
	return err
}
