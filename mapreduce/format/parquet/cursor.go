package parquet

import (
	"errors"
	"fmt"
	"io"
	"strings"

	pq "github.com/parquet-go/parquet-go"
)

// A cursor walks the entries of one leaf column in one row group. An entry has a definition
// level, which says how much of its path is not null, a repetition level, which says which list
// it continues, and a value if nothing is null.
type cursor struct {
	column *pq.Column
	// optional makes a null the zero value. unscaled leaves a decimal as the integer that is stored.
	optional, unscaled bool
	// load converts the values of a page.
	load func(pq.Page) error

	pages                    pq.Pages
	page                     pq.Page
	definitions, repetitions []byte // Empty if all are 0.
	entry, entries           int
	value                    int
}

func (c *cursor) fail(err error) {
	panic(problem{fmt.Errorf("column %s: %w", strings.Join(c.column.Path(), "."), err)})
}

// nextPage reports whether there is one.
func (c *cursor) nextPage() bool {
	for c.entry == c.entries {
		c.release()
		page, err := c.pages.ReadPage()
		if errors.Is(err, io.EOF) {
			return false
		} else if err != nil {
			c.fail(err)
		}
		c.page, c.definitions, c.repetitions = page, page.DefinitionLevels(), page.RepetitionLevels()
		c.entry, c.entries, c.value = 0, int(page.NumValues()), 0
		if err := c.load(page); err != nil {
			c.fail(err)
		}
	}
	return true
}

func (c *cursor) release() {
	if c.page != nil {
		pq.Release(c.page)
	}
	c.page, c.definitions, c.repetitions, c.entry, c.entries = nil, nil, nil, 0, 0
}

func (c *cursor) mustHaveEntry() {
	if !c.nextPage() {
		c.fail(errors.New("it has fewer values than the file has rows"))
	}
}

// definition returns the level of the next entry.
func (c *cursor) definition() byte {
	if c.entry == c.entries {
		c.mustHaveEntry()
	}
	if len(c.definitions) == 0 {
		return 0
	}
	return c.definitions[c.entry]
}

// continues reports whether the next entry is another element of the list at a repetition level.
func (c *cursor) continues(level byte) bool {
	return (c.entry < c.entries || c.nextPage()) && c.repetitions[c.entry] == level
}

// skip passes the one entry that each column has for a null or empty ancestor.
func skip(cursors []*cursor) {
	for _, c := range cursors {
		c.definition()
		c.entry++
	}
}
