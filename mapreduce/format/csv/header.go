package csv

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/internal/fields"
)

const (
	// titleRows is how many rows that are not empty may lie above the header.
	titleRows = 20
	// separators are tried on the header in this order.
	separators = ",;\t|"
)

// A header is a row that may name the columns, as one separator divides it.
type header struct {
	dialect
	text    string
	offset  int64
	last    int64 // Where its last line starts.
	names   []string
	padded  bool
	found   int      // How many fields it names.
	missing []string // The fields that need a column and have none.
}

// readHeader sets the file's dialect and columns, and returns where its header's last line
// starts. ok is false if the file has only empty lines.
func (r *reader[T]) readHeader() (last int64, ok bool, err error) {
	candidates := separators
	if r.options.Separator != 0 {
		candidates = string(r.options.Separator)
	}
	var best header
	s := r.file.LinesAfter(0)
	for rows := 0; rows <= titleRows; {
		line, ok := s.Next()
		if !ok {
			break
		}
		if mark, ok := strings.CutPrefix(line, "sep="); ok && len(mark) == 1 && r.options.Separator == 0 { // Excel's convention.
			candidates = mark
			continue
		}
		if strings.Trim(line, " \""+separators) == "" || r.isComment(line) {
			continue
		}
		rows++
		offset := s.Offset()
		if r.separator = candidates[0]; rows == 1 && r.endsInQuotes(line, false) { // A name may be wrapped.
			if line, err = r.completeRecord(s, line); err != nil {
				return 0, false, err
			}
		}
		for i := range len(candidates) {
			h := r.tryHeader(line, candidates[i])
			if h.offset, h.last = offset, s.Offset(); best.names == nil || h.better(best) {
				best = h
			}
		}
		// A lone word that names a field may yet be a title.
		if best.complete() && (len(best.names) > 1 || rows > 1 || len(r.fields) == 1) {
			break
		}
	}
	if best.names == nil || s.Err() != nil && !best.complete() {
		return 0, false, s.Err()
	}
	if err := r.adopt(best); err != nil {
		return 0, false, r.file.Fail(best.offset, err)
	}
	return best.last, true, nil
}

func (h header) complete() bool { return h.found > 0 && len(h.missing) == 0 }

func (h header) better(than header) bool {
	if h.complete() != than.complete() {
		return h.complete()
	}
	return h.found > than.found || h.found == than.found && h.offset == than.offset && len(h.names) > len(than.names)
}

func (r *reader[T]) tryHeader(line string, separator byte) header {
	h := header{dialect: r.dialect, text: line}
	h.separator = separator
	cells, _ := h.split(nil, r.decode(line)) // A row that is malformed is judged by the part that is not.
	h.names, h.padded = []string{}, len(cells) > 1
	for i, c := range cells {
		h.names = append(h.names, strings.TrimSpace(c.text))
		h.padded = h.padded && (i == 0 || c.text != h.names[i] && !c.quoted || c.quoted && strings.Contains(line, string(separator)+" "))
	}
	for i, f := range r.fields {
		if column, err := fields.Find(h.names, f.Name); column >= 0 || err != nil {
			h.found++
		} else if !f.Optional && !r.inPath[i] {
			h.missing = append(h.missing, f.Name)
		}
	}
	return h
}

// adopt ties each field to its column.
func (r *reader[T]) adopt(h header) error {
	if strings.Contains(h.text, "\x00") {
		return errors.New("the header holds NUL bytes: the file is not text, or is UTF-16 without a byte order mark; save it as UTF-8")
	}
	if !h.complete() {
		return cmp.Or(r.checkEncoding(h.text), fmt.Errorf("the header has no column for %s; it has %.300s (tag a field with its column's name, or as optional, or set NoHeader)",
			cmp.Or(strings.Join(h.missing, ", "), "any field"), fmt.Sprintf("%q", h.names)))
	}
	r.dialect, r.trim, r.names = h.dialect, h.padded, h.names
	for len(r.names) > 1 && r.names[len(r.names)-1] == "" {
		r.names = r.names[:len(r.names)-1]
	}
	if r.width = len(h.names); len(r.names) > 1 {
		r.headerText = h.text
	}
	for i, f := range r.fields {
		index, err := fields.Find(h.names, f.Name)
		if err != nil {
			return err
		}
		if index >= 0 {
			r.columns = append(r.columns, column{index, r.parsers[i]})
		}
	}
	slices.SortStableFunc(r.columns, func(a, b column) int { return a.index - b.index })
	return nil
}

// assumeHeader takes the fields for the columns, apart from those that the path gives.
func (r *reader[T]) assumeHeader() {
	r.separator = cmp.Or(r.options.Separator, ',')
	for i, f := range r.fields {
		if !r.inPath[i] {
			r.columns = append(r.columns, column{len(r.names), r.parsers[i]})
			r.names = append(r.names, f.Name)
		}
	}
	r.width = len(r.names)
}
