package command

import (
	"bytes"
	"encoding/binary"
	"slices"

	"dynonode/internal/record"
	"dynonode/internal/resp"
	"dynonode/internal/wire"
)

// A long string is kept in chunks, so that a command on a part of it costs what that part costs. Its key has a
// tombstone for a head, and elements of type Chunk that are named after that head:
//
//	the head's stamp                  → the length, the number of chunks, and the tail
//	the head's stamp, index (4 bytes) → ChunkSize bytes; a chunk that is missing is all zeros
//
// The tail is what follows the last whole chunk. So a short APPEND changes one element.
//
// Chunks that were changed apart must never be mixed. So only the origin that wrote the head changes them. Any
// other writes the string anew under a head of its own, which kills them all.
const (
	// ChunkSize is the length of a chunk.
	ChunkSize = 16 << 10
	// chunksFrom is the length from which a value is kept in chunks as soon as it is set. A shorter one is quicker
	// to set and get whole, and is cut up when a part of it is first changed.
	chunksFrom = 1 << 20

	errIncomplete = "TRYAGAIN a part of the string has not reached this replica yet"
)

var zeroChunk = make([]byte, ChunkSize)

// text is the bytes of a string, whole or in chunks. It is to be read only.
type text struct {
	length int64
	// tail is the end of the string. That is all of it, unless it has chunks.
	tail []byte
	// chunked is nil for a string that is kept whole.
	chunked *Entry
	// stored counts the chunks that are not missing.
	stored int
}

// isChunked reports whether the key has chunks in place of a value of its own.
func (e *Entry) isChunked() bool {
	return e.Elements.Len(record.Chunk) > 0 && e.Record.Base().IsZero()
}

// text returns the string of a key of type String, or what lies under the patches of a Bitmap.
func (e *Entry) text() text {
	if !e.isChunked() {
		return textOf(valueOfCells(&e.Record, new(digits)))
	}
	in := wire.NewReader(e.chunkHeader())
	return text{length: int64(in.Uvarint()), stored: int(in.Uvarint()), tail: in.Rest(), chunked: e}
}

// knownHeader is the header of a string in chunks, and the state of the key that it belongs to.
type knownHeader struct {
	value    []byte
	head     record.Stamp
	elements record.Digest
}

// chunkHeader returns the value of the header. A command needs that several times, and each lookup would
// go down the layers of the store and check the whole tail. So the entry keeps it until it changes.
func (e *Entry) chunkHeader() []byte {
	if e.header == nil || e.header.head != e.Record.Head.Stamp || e.header.elements != e.Elements.Digest {
		header, _ := e.Elements.Get(record.Chunk, e.Record.Head.ChunkHeaderName())
		e.header = &knownHeader{value: header.Cells.Head.Value, head: e.Record.Head.Stamp, elements: e.Elements.Digest}
	}
	return e.header.value
}

func textOf(value []byte) text { return text{length: int64(len(value)), tail: value} }

// isIncomplete reports whether the key is a string that lacks chunks. Repair brings them a few at a time, and
// writes from another data centre can overtake each other.
func (e *Entry) isIncomplete() bool {
	if !e.isChunked() || !e.isString() {
		return false
	}
	t := e.text()
	return t.length == 0 || e.Elements.Len(record.Chunk) <= t.stored
}

// lacksChunks reports whether the command would read a string that is incomplete. Others can still replace or delete it.
func (s *Spec) lacksChunks(c *Call) bool {
	for _, e := range c.Entries {
		if e.isIncomplete() && s.readsStrings(c.Args) {
			return true
		}
	}
	return false
}

func (s *Spec) readsStrings(args [][]byte) bool {
	return s.KindOf(args) != Put && s.Has(ReadsString)
}

// ReadsStringBytes reports whether the command line may go through at least n bytes of a string among its entries.
// It reads no chunks. Those that are missing take no work, so a string counts only if n bytes of it are stored.
func (s *Spec) ReadsStringBytes(n int, entries []*Entry, args [][]byte) bool {
	for _, e := range entries {
		if e.Elements.Len(record.Chunk) >= n/ChunkSize && s.readsBytesOf(n, e, args) {
			return true
		}
	}
	return false
}

// readsBytesOf reports whether the command line would go through at least n bytes of e, a string that has so many.
// Any step of a transaction is taken to be about e.
func (s *Spec) readsBytesOf(n int, e *Entry, args [][]byte) bool {
	switch {
	case s == Transaction:
		return anyStep(args, func(step *Spec, args [][]byte) bool { return step.readsBytesOf(n, e, args) })
	case !s.readsStrings(args) || s.Has(ReadsFewBytes):
		return false
	case !s.Has(ReadsSpan):
		return true
	}
	start, startOK := resp.ParseInt(args[2])
	end, endOK := resp.ParseInt(args[3])
	from, to := stringSpan(e.stringLength(), start, end)
	return startOK && endOK && to-from >= int64(n)
}

// tailAt returns the offset of the tail.
func (t text) tailAt() int64 { return t.length - int64(len(t.tail)) }

// from returns the bytes from an offset on, as far as they lie side by side. Past the end there are none.
func (t text) from(offset int64) []byte {
	if offset >= t.tailAt() {
		return t.tail[min(offset, t.length)-t.tailAt():]
	}
	chunk, _ := t.chunk(offset / ChunkSize)
	return chunk[offset%ChunkSize:]
}

func (t text) chunk(index int64) (chunk []byte, stored bool) {
	el, ok := t.chunked.Elements.Get(record.Chunk, t.chunked.Record.Head.ChunkName(index))
	if !ok || len(el.Cells.Head.Value) != ChunkSize {
		return zeroChunk, false
	}
	return el.Cells.Head.Value, true
}

// eachSlice visits the part [from, to) of the string, or as much of that as there is, until visit returns false.
// Each slice is bytes that lie side by side in memory.
func (t text) eachSlice(from, to int64, visit func(offset int64, slice []byte) bool) {
	for to = min(to, t.length); from < to; {
		slice := t.from(from)
		slice = slice[:min(int64(len(slice)), to-from)]
		if !visit(from, slice) {
			return
		}
		from += int64(len(slice))
	}
}

// eachChunk visits the chunks that are not missing, in no order.
func (t text) eachChunk(visit func(index int64, chunk []byte)) {
	header := t.chunked.Record.Head.ChunkHeaderName()
	t.chunked.Elements.Scan(record.Chunk, 0, func(_ uint64, el record.Element) bool {
		if index, own := bytes.CutPrefix(el.Name, header); own && len(index) == 4 {
			visit(int64(binary.BigEndian.Uint32(index)), el.Cells.Head.Value)
		}
		return true
	})
}

// copyTo fills part, which is all zeros, with the bytes from an offset on, as far as the string goes.
func (t text) copyTo(part []byte, from int64) {
	if t.chunked != nil && from == 0 && int64(len(part)) >= t.length { // reading the chunks as they lie is quicker
		t.eachChunk(func(index int64, chunk []byte) { copy(part[min(index*ChunkSize, t.tailAt()):t.tailAt()], chunk) })
		copy(part[t.tailAt():], t.tail)
		return
	}
	t.eachSlice(from, from+int64(len(part)), func(offset int64, slice []byte) bool {
		copy(part[offset-from:], slice)
		return true
	})
}

// bytes returns the part [from, to), which must lie within the string.
func (t text) bytes(from, to int64) []byte {
	if from >= t.tailAt() {
		return t.tail[from-t.tailAt() : to-t.tailAt()]
	}
	part := make([]byte, to-from)
	t.copyTo(part, from)
	return part
}

// mayChunk reports whether the command may write chunks. A weak write may not, nor may one under protocol 1.
func (e editor) mayChunk() bool { return e.stamp.Origin() != 0 }

// overwriteInChunks is overwrite with chunks, which alias value.
func (e editor) overwriteInChunks(value []byte, at int64) {
	e.clear()
	whole := len(value) / ChunkSize
	var chunks []record.Element
	for i := range whole {
		if chunk := value[i*ChunkSize:][:ChunkSize]; !bytes.Equal(chunk, zeroChunk) {
			chunks = append(chunks, e.chunkElement(e.Record.Head.ChunkName(int64(i)), chunk))
		}
	}
	if len(chunks) < whole { // they must not keep more memory alive than they are counted for
		for i := range chunks {
			chunks[i] = chunks[i].Clone()
		}
	}
	e.writeChunks(text{length: int64(len(value)), tail: value[whole*ChunkSize:], stored: len(chunks)}, chunks)
	if at != 0 {
		e.Apply(record.Record{Expiry: record.Expiry{Stamp: *e.stamp, At: at}})
	}
}

// copyText replaces the key with a copy of another's string. Chunks are copied as they are, with their gaps.
func (e editor) copyText(source text) {
	if source.chunked == nil || !e.mayChunk() {
		e.overwrite(bytes.Clone(source.bytes(0, source.length)), 0)
		return
	}
	e.clear()
	var chunks []record.Element
	source.eachChunk(func(index int64, chunk []byte) {
		chunks = append(chunks, e.chunkElement(e.Record.Head.ChunkName(index), bytes.Clone(chunk)))
	})
	source.stored = len(chunks)
	e.writeChunks(source, chunks)
}

func (e editor) chunkElement(name, value []byte) record.Element {
	return record.Element{Type: record.Chunk, Name: name, Cells: record.Record{Head: record.Head{Stamp: *e.stamp, Value: value}}}
}

// writeChunks writes chunks, and the header of the string that they make.
func (e editor) writeChunks(t text, chunks []record.Element) {
	header := wire.AppendUvarint(make([]byte, 0, 2*binary.MaxVarintLen64+len(t.tail)), uint64(t.length))
	header = append(wire.AppendUvarint(header, uint64(t.stored)), t.tail...)
	e.applyChunks(e.chunkElement(e.Record.Head.ChunkHeaderName(), header))
	e.applyChunks(chunks...)
}

func (e editor) applyChunks(elements ...record.Element) {
	e.Apply(record.Record{Shape: record.Shape{Stamp: *e.stamp, Type: record.Chunk}}, elements...)
}

// DropReplacedChunks takes the chunks and headers that were written again out of the entry's changes. Each
// of a run of APPENDs writes the whole tail, and only the last need be logged and sent.
func (e *Entry) DropReplacedChunks() {
	if e.Delta.Shape.Type != record.Chunk {
		return
	}
	latest := map[string]record.Stamp{}
	for _, el := range e.Changed {
		if el.Type == record.Chunk {
			latest[string(el.Name)] = latest[string(el.Name)].Max(el.Cells.Head.Stamp)
		}
	}
	e.Changed = slices.DeleteFunc(e.Changed, func(el record.Element) bool {
		return el.Type == record.Chunk && el.Cells.Head.Stamp != latest[string(el.Name)]
	})
}

// setBytes writes data at an offset of a key that is absent or a string. A gap before it is filled with zeros.
func (e editor) setBytes(offset int64, data []byte) {
	length := max(e.stringLength(), offset+int64(len(data)))
	if length <= ChunkSize || !e.mayChunk() {
		value := make([]byte, length)
		copy(value, e.value(new(digits)))
		copy(value[offset:], data)
		e.overwrite(value, e.expiresAt())
		return
	}
	if e.Type() != record.String || !e.isChunked() || e.Record.Head.Stamp.Origin() != e.stamp.Origin() {
		e.overwriteInChunks(bytes.Clone(e.value(new(digits))), e.expiresAt())
		e.tick()
	}
	e.patchChunks(offset, data, length)
}

// patchChunks is setBytes for a string that is in chunks, and is to have the given length.
func (e editor) patchChunks(offset int64, data []byte, length int64) {
	old := e.text()
	next := text{length: length, stored: old.stored}
	patched := func(from, size int64) []byte {
		part := make([]byte, size)
		old.copyTo(part, from)
		if from < offset+int64(len(data)) && offset < from+size {
			copy(part[max(offset-from, 0):], data[max(from-offset, 0):])
		}
		return part
	}
	var chunks []record.Element
	rewrite := func(index int64) {
		if _, stored := old.chunk(index); !stored {
			next.stored++
		}
		chunks = append(chunks, e.chunkElement(e.Record.Head.ChunkName(index), patched(index*ChunkSize, ChunkSize)))
	}

	first, whole := offset/ChunkSize, length/ChunkSize
	if oldTail := old.length / ChunkSize; oldTail < first && len(old.tail) > 0 { // the gap fills it up
		rewrite(oldTail)
	}
	for index := first; index < whole && index*ChunkSize < offset+int64(len(data)); index++ {
		rewrite(index)
	}
	if offset+int64(len(data)) <= old.tailAt() && next.stored == old.stored { // the header stays as it is
		e.applyChunks(chunks...)
		return
	}
	next.tail = patched(whole*ChunkSize, length%ChunkSize)
	e.writeChunks(next, chunks)
}
