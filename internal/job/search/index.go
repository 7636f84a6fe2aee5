package search

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/gob"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"slices"
	"unsafe"

	"ortrun/internal/analyze/similar"
)

// An index is the packed records of all files that have been searched with one model. To parse
// them as JSON would take a hundred times as long as the search. It is a stored format:
//
//	values   each entry's embeddings, as little-endian float32
//	table    the entries, in gob
//	trailer
//
// It is never changed, only replaced, so whoever reads it needs no lock.
type index struct {
	file    *os.File // nil if there is none yet
	entries []entry
	places  map[string]int // in entries, by path
}

// An entry is one picture, video or document.
type entry struct {
	Path    string
	Version uint64
	Error   string // why some or all of it could not be read

	Offset       int64 // of its values
	Rows, Values int   // Values counts those of all rows
	Sum          uint32
	Items        []byte // the frame, page or object of each row, in JSON; nil for a whole picture
}

type trailer struct {
	Offset int64 // of the table
	Sum    uint32
	Magic  [8]byte
}

var magic = [8]byte([]byte("ortindx1"))

var errDamaged = errors.New("the index is damaged")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// bytesOf shares the memory of values. Every processor that ortrun runs on is little-endian.
func bytesOf(values []float32) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), 4*len(values))
}

// openIndex returns an empty index if there is none, and with any error.
func openIndex(path string) (*index, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &index{}, nil
	}
	if err != nil {
		return &index{}, err
	}
	x := &index{file: file}
	if err := x.readTable(); err != nil {
		x.close()
		return &index{}, err
	}
	return x, nil
}

func (x *index) readTable() error {
	var end trailer
	tableEnd, err := x.file.Seek(-int64(binary.Size(end)), io.SeekEnd)
	if err != nil || binary.Read(x.file, binary.LittleEndian, &end) != nil {
		return errDamaged
	}
	if end.Magic != magic || end.Offset < 0 || end.Offset > tableEnd {
		return errDamaged
	}
	table := make([]byte, tableEnd-end.Offset)
	if _, err := x.file.ReadAt(table, end.Offset); err != nil {
		return err
	}
	if checksum(table) != end.Sum || gob.NewDecoder(bytes.NewReader(table)).Decode(&x.entries) != nil {
		return errDamaged
	}
	x.places = make(map[string]int, len(x.entries))
	for i, e := range x.entries {
		x.places[e.Path] = i
	}
	return nil
}

// close may be called again, and on nil.
func (x *index) close() {
	if x != nil && x.file != nil {
		x.file.Close()
	}
}

// find returns nil for a file that is not listed.
func (x *index) find(path string) *entry {
	if place, ok := x.places[path]; ok {
		return &x.entries[place]
	}
	return nil
}

// read returns a file's embeddings, with no Source. It keeps their values in room
// if they fit, and returns what is left of that.
func (x *index) read(path string, room []float32) (embeddings []similar.Embedding, left []float32, err error) {
	e := x.find(path)
	if e == nil || e.Rows == 0 {
		return nil, room, nil
	}
	if len(room) < e.Values {
		room = make([]float32, e.Values)
	}
	values := room[:e.Values]
	if err := x.readValues(e, values); err != nil {
		return nil, nil, err
	}
	embeddings = make([]similar.Embedding, e.Rows)
	var items []similar.Item
	if e.Items != nil && (json.Unmarshal(e.Items, &items) != nil || len(items) != e.Rows) {
		return nil, nil, errDamaged
	}
	for i, item := range items {
		embeddings[i].Item = item
	}
	width := e.Values / e.Rows
	for i := range embeddings {
		embeddings[i].Vector = values[i*width:][:width]
	}
	return embeddings, room[e.Values:], nil
}

func (x *index) readValues(e *entry, values []float32) error {
	data := bytesOf(values)
	if _, err := x.file.ReadAt(data, e.Offset); err != nil {
		return err
	}
	if checksum(data) != e.Sum {
		return errDamaged
	}
	return nil
}

// An indexWriter writes an index from its start. [indexWriter.finish] returns its first error.
type indexWriter struct {
	w       io.Writer
	size    int64
	entries []entry
	added   map[string]bool
	err     error
}

func newIndexWriter(w io.Writer) *indexWriter { return &indexWriter{w: w, added: map[string]bool{}} }

func (w *indexWriter) write(data []byte) {
	if w.err == nil {
		_, w.err = w.w.Write(data)
	}
	w.size += int64(len(data))
}

// add takes an entry with only its Path, Version and Error.
func (w *indexWriter) add(e entry, embeddings []similar.Embedding) {
	var values []float32
	var items []similar.Item
	for _, embedding := range embeddings {
		embedding.Source, embedding.Embedder = "", ""
		items = append(items, embedding.Item)
		values = append(values, embedding.Vector...)
	}
	isWhole := len(items) == 1 && items[0] == similar.Item{}
	if !isWhole && w.err == nil {
		e.Items, w.err = json.Marshal(items)
	}
	e.Rows, e.Values, e.Sum = len(items), len(values), checksum(bytesOf(values))
	w.put(e, values)
}

func (w *indexWriter) put(e entry, values []float32) {
	e.Offset = w.size
	w.write(bytesOf(values))
	w.entries = append(w.entries, e)
	w.added[e.Path] = true
}

// finish copies the entries of an older index that have not been added or dropped, and ends the file.
func (w *indexWriter) finish(older *index, drops func(path string) bool) error {
	var values []float32
	for _, e := range older.entries {
		if w.added[e.Path] || drops(e.Path) {
			continue
		}
		values = slices.Grow(values[:0], e.Values)[:e.Values]
		if err := older.readValues(&e, values); err != nil {
			return err
		}
		w.put(e, values)
	}
	var table bytes.Buffer
	if err := gob.NewEncoder(&table).Encode(w.entries); err != nil {
		return err
	}
	end := trailer{w.size, checksum(table.Bytes()), magic}
	w.write(table.Bytes())
	return cmp.Or(w.err, binary.Write(w.w, binary.LittleEndian, end))
}
