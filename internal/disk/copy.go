package disk

import "io"

const copyBuffer = 256 << 10

// ReadWriterAt is a File or an *os.File.
type ReadWriterAt interface {
	io.ReaderAt
	io.WriterAt
}

// WriteBack writes a range of a file again as it reads, so that the next sync covers it.
//
// After a failed sync Linux keeps the pages readable but counts them as clean. Later syncs, by this
// process or the next, succeed without storing them, and a power cut takes them.
func WriteBack(file ReadWriterAt, from, to int64) error { return CopyRange(file, file, from, to) }

// CopyRange copies a range of src to the same offsets in dst.
func CopyRange(dst io.WriterAt, src io.ReaderAt, from, to int64) error {
	buf := make([]byte, min(to-from, copyBuffer))
	for ; from < to; from += int64(len(buf)) {
		buf = buf[:min(to-from, copyBuffer)]
		if n, err := src.ReadAt(buf, from); n < len(buf) {
			return err
		}
		if _, err := dst.WriteAt(buf, from); err != nil {
			return err
		}
	}
	return nil
}
