package transfer

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"time"

	"dynonode/internal/frame"
	"dynonode/internal/progress"
	"dynonode/internal/wire"
)

// A backup is the magic, the format in two bytes, and records in the framing of package
// frame. Each begins with its kind: one header, pieces and problems, and one trailer.
const (
	magic      = "dynonode backup\n"
	format     = 1
	recordsAt  = len(magic) + 2
	kindHeader = 'H' // a Header in JSON
	kindPiece  = 'P' // see piece.append
	kindNote   = '!' // the text of a problem
	kindEnd    = 'E' // the SHA-256 of the bodies of all earlier records
)

// Header says where a backup comes from.
type Header struct {
	Cluster string    `json:"cluster"`
	Node    string    `json:"node"`
	Version string    `json:"version"`
	Level   string    `json:"level"`
	Began   time.Time `json:"began"`
}

// encoder is the sink that writes a backup.
type encoder struct {
	out *bufio.Writer
	sum hash.Hash
}

// WriteBackup writes a backup of a server to out.
func WriteBackup(ctx context.Context, from Endpoint, header Header, out io.Writer, monitor Monitor) error {
	source, err := from.connect(ctx)
	if err != nil {
		return err
	}
	defer source.close()
	text, err := json.Marshal(header)
	if err != nil {
		return err
	}
	e := encoder{bufio.NewWriterSize(out, 256<<10), sha256.New()}
	if _, err := e.out.Write(wire.AppendUint16([]byte(magic), format)); err != nil {
		return err
	}
	if err := e.write(append(e.begin(kindHeader), text...)); err != nil {
		return err
	}
	if err := readAll(source, e, monitor); err != nil {
		return err
	}
	return errors.Join(e.write(e.sum.Sum(e.begin(kindEnd))), e.out.Flush())
}

func (e encoder) put(p piece) error         { return e.write(p.append(e.begin(kindPiece))) }
func (e encoder) problem(text string) error { return e.write(append(e.begin(kindNote), text...)) }

func (e encoder) begin(kind byte) []byte { return append(frame.Begin(e.out.AvailableBuffer()), kind) }

func (e encoder) write(record []byte) error {
	if int64(len(record)) > frame.MaxBody {
		return errors.New("the elements of one key are too large for a record")
	}
	frame.End(record, 0)
	e.sum.Write(record[frame.HeaderSize:])
	_, err := e.out.Write(record)
	return err
}

// backupFile is a backup that has been verified.
type backupFile struct {
	*os.File
	size   int64
	header Header
	report Report
}

// verify reads all of a backup. It gives each of its problems to note.
func verify(ctx context.Context, file *os.File, monitor Monitor, note func(string)) (*backupFile, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	b := &backupFile{File: file, size: info.Size()}
	start := make([]byte, recordsAt)
	if _, err := file.ReadAt(start, 0); err != nil || !bytes.HasPrefix(start, []byte(magic)) {
		return nil, fmt.Errorf("%s is damaged, or is not a backup", file.Name())
	}
	if found := wire.NewReader(start[len(magic):]).Uint16(); found != format {
		return nil, fmt.Errorf("%s has format %d, and this version of dynonode reads only %d", file.Name(), found, format)
	}
	in, sum := b.records(int64(recordsAt)), sha256.New()
	for ctx.Err() == nil {
		monitor.Update(progress.State{Stage: "verifying", Unit: progress.Bytes, Done: in.Offset(), Total: b.size})
		body, err := in.Next()
		switch {
		case errors.Is(err, io.EOF):
			err = errors.New("it is cut short")
		case err != nil:
		case body[0] != kindEnd:
			sum.Write(body)
			err = b.check(body, note)
		case !bytes.Equal(body[1:], sum.Sum(nil)) || in.Offset() != b.size:
			err = errors.New("its checksum does not match")
		default:
			return b, nil
		}
		if err != nil {
			return nil, fmt.Errorf("%s is damaged: %w", file.Name(), err)
		}
	}
	return nil, context.Cause(ctx)
}

func (b *backupFile) records(from int64) *frame.Reader { return frame.NewReader(b, from, b.size) }

func (b *backupFile) check(body []byte, note func(string)) error {
	switch body[0] {
	case kindHeader:
		return json.Unmarshal(body[1:], &b.header)
	case kindNote:
		b.report.Problems++
		note(string(body[1:]))
		return nil
	case kindPiece:
		in := wire.NewReader(body[1:])
		if p := readPiece(in); p.last && !p.deletes() {
			b.report.Keys++
		}
		return in.Close()
	}
	return fmt.Errorf("unknown record kind %q", body[0])
}

// replay gives the backup to a sink.
func (b *backupFile) replay(to sink, monitor Monitor) error {
	var keyAt int64 // where the present key begins
	restarts := 0
	for in := b.records(int64(recordsAt)); ; {
		at := in.Offset()
		monitor.Update(progress.State{Stage: "restoring", Unit: progress.Bytes, Done: at, Total: b.size})
		body, err := in.Next()
		if err != nil {
			return fmt.Errorf("%s has changed since it was verified: %w", b.Name(), err)
		}
		switch body[0] {
		case kindEnd:
			return nil
		case kindNote:
			err = to.problem(string(body[1:]))
		case kindPiece:
			p := readPiece(wire.NewReader(bytes.Clone(body[1:])))
			if p.first && at != keyAt {
				keyAt, restarts = at, 0
			}
			if err = to.put(p); errors.Is(err, errAgain) && restarts < maxRestarts {
				in, restarts, err = b.records(keyAt), restarts+1, nil
			}
		}
		if err != nil {
			return err
		}
	}
}
