// Package digest reduces a job's output to a value that is small enough to save, and compares two.
package digest

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"
)

// A Mode says what it takes for two outputs to agree.
type Mode int

const (
	// AnyOrder wants the same lines, each as often.
	AnyOrder Mode = iota
	// InOrder wants the same lines in the same order.
	InOrder
	// Numeric wants lines of "[KEY TAB] NUMBERS" with the same keys, and with numbers that
	// are within the tolerance. Lines without keys must be in the same order.
	Numeric
)

// tolerance is the greatest relative difference between two numbers that agree.
const tolerance = 1e-9

// A Digest stands for an output.
type Digest struct {
	Lines   int
	Hash    uint64    `json:",string"`
	Numbers []float64 `json:",omitempty"`
}

// A Builder makes the digest of an output from its files.
type Builder struct {
	Mode Mode
	// TrimTab ignores a tab that ends a line, which streaming writes after a key with no value.
	TrimTab bool

	digest Digest
	rows   []row
}

type row struct {
	key     string
	numbers []float64
}

// Add reads the output's next file.
func (b *Builder) Add(r io.Reader) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 1<<20), 1<<30)
	for lines.Scan() {
		line := lines.Bytes()
		if last := len(line) - 1; b.TrimTab && last >= 0 && line[last] == '\t' {
			line = line[:last]
		}
		b.digest.Lines++
		switch b.Mode {
		case AnyOrder:
			b.digest.Hash += xxh3.Hash(line)
		case InOrder:
			b.digest.Hash = xxh3.HashSeed(line, b.digest.Hash)
		case Numeric:
			if err := b.addRow(string(line)); err != nil {
				return err
			}
		}
	}
	return lines.Err()
}

func (b *Builder) addRow(line string) error {
	afterKey := strings.LastIndexByte(line, '\t') + 1
	r := row{key: line[:afterKey]}
	for field := range strings.FieldsSeq(line[afterKey:]) {
		x, err := strconv.ParseFloat(field, 64)
		if err != nil || math.IsNaN(x) || math.IsInf(x, 0) {
			return fmt.Errorf("line %d has %q, which is not a finite number", b.digest.Lines, field)
		}
		r.numbers = append(r.numbers, x)
	}
	b.rows = append(b.rows, r)
	return nil
}

// Digest returns the digest of the files added.
func (b *Builder) Digest() Digest {
	d := b.digest
	slices.SortStableFunc(b.rows, func(x, y row) int { return cmp.Compare(x.key, y.key) })
	for _, r := range b.rows {
		d.Hash = xxh3.HashStringSeed(r.key, d.Hash+uint64(len(r.numbers)))
		d.Numbers = append(d.Numbers, r.numbers...)
	}
	return d
}

// Compare returns nil if the outputs agree, and otherwise says how d differs from want.
func (d Digest) Compare(want Digest) error {
	if d.Lines != want.Lines {
		return fmt.Errorf("it has %d lines, not %d", d.Lines, want.Lines)
	}
	if d.Hash != want.Hash || len(d.Numbers) != len(want.Numbers) {
		return fmt.Errorf("it has as many lines (%d), but different ones", d.Lines)
	}
	for i, x := range d.Numbers {
		if y := want.Numbers[i]; math.Abs(x-y) > tolerance*max(math.Abs(x), math.Abs(y)) {
			return fmt.Errorf("its number %d is %v, not %v", i+1, x, y)
		}
	}
	return nil
}
