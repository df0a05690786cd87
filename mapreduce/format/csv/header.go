package csv

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/internal/fields"
	"github.com/millrace-project/millrace/mapreduce/format"
)

const (
	// titleRows is how many rows that are not empty may lie above the header.
	titleRows = 20
	// titleBytes bounds the search for a better header, which every task repeats.
	titleBytes = 64 << 10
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
	for rows := 0; rows <= titleRows && !best.complete(); {
		line, ok := s.Next()
		if !ok {
			break
		}
		if mark, ok := strings.CutPrefix(line, "sep="); ok && len(mark) == 1 && r.options.Separator == 0 { // Excel's convention.
			candidates = mark
			continue
		}
		if isBlank(line) || r.isComment(line) {
			continue
		}
		rows++
		offset := s.Offset()
		if r.separator = candidates[0]; rows == 1 && r.endsInQuotes(line, false) { // A name may be wrapped.
			if line, err = r.completeRecord(s, line); err != nil {
				return 0, false, err
			}
		}
		best = r.bestOf(best, line, candidates, offset, s.Offset())
	}
	if best.complete() {
		if best, err = r.lookBelow(s, best, candidates); err != nil {
			return 0, false, err
		}
	} else if best.names == nil || s.Err() != nil {
		return 0, false, s.Err()
	}
	if err := r.adopt(best); err != nil {
		return 0, false, r.file.Fail(best.offset, err)
	}
	return best.last, true, nil
}

func isBlank(line string) bool { return strings.Trim(line, " \""+separators) == "" }

// bestOf tries a row with each separator, and returns the best of those headers and an earlier one.
func (r *reader[T]) bestOf(best header, row, candidates string, offset, last int64) header {
	for i := range len(candidates) {
		h := r.tryHeader(row, candidates[i])
		if h.offset, h.last = offset, last; best.names == nil || h.better(best) {
			best = h
		}
	}
	return best
}

// lookBelow finds out whether a row that would do as the header is a title, such as "Customer,ACME".
// It is if the next row names more fields. Any other rival is an error, as records could be lost.
func (r *reader[T]) lookBelow(s *format.Scanner, best header, candidates string) (header, error) {
	next, afterGap, inQuotes := true, false, false
	for rows := 0; rows < titleRows && s.Offset() < best.last+titleBytes; {
		line, ok := s.Next()
		if !ok {
			break
		}
		continued := inQuotes
		if inQuotes = best.endsInQuotes(line, inQuotes); continued || r.isComment(line) {
			continue
		} else if isBlank(line) {
			afterGap = !strings.Contains(line, `"`)
			continue
		}
		var h header
		if r.mentioned(line) >= best.found && strings.TrimPrefix(line, "\ufeff") != best.text {
			h = r.bestOf(h, line, candidates, s.Offset(), s.Offset())
		}
		// A row of nothing but fields' names is no title, unless it is one word.
		mayBeTitle := afterGap && best.found < max(len(best.names), 2)
		switch more := h.found - best.found; {
		case !h.complete() || more < 0 || more == 0 && !mayBeTitle:
			next = false
		case more > 0 && next:
			best = h
		default:
			return best, r.file.Fail(h.offset, fmt.Errorf("both this row and %.80q above it could be the header: remove the title rows, or split files that were joined", best.text))
		}
		rows, afterGap = rows+1, false
	}
	return best, nil
}

// mentioned counts the fields whose names occur in a line. It is far quicker than tryHeader.
func (r *reader[T]) mentioned(line string) (n int) {
	folded := fields.Fold(r.decode(line))
	for _, f := range r.fields {
		if strings.Contains(folded, fields.Fold(f.Name)) {
			n++
		}
	}
	return n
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
		} else if r.pathErrs[i] != nil {
			return r.pathErrs[i]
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
