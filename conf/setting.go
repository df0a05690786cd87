package conf

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/xrash/smetrics"
)

// A Declaration describes a setting for the manual.
type Declaration struct {
	Key, Default, Help string
	// Former lists the names that older Hadoop releases gave the setting.
	Former []string

	check func(string) error
}

// A Setting is a declared key whose values have type T.
type Setting[T any] struct {
	Key   string
	parse func(string) (T, error)
}

// Get returns the setting's value in c.
func (s Setting[T]) Get(c *Conf) T {
	text, _ := c.Lookup(s.Key)
	value, _ := s.parse(text) // Checked when c was made.
	return value
}

// IsSet reports whether c gives the setting a value.
func (s Setting[T]) IsSet(c *Conf) bool {
	_, set := c.raw(s.Key)
	return set
}

var (
	declared = map[string]Declaration{}
	renamed  = map[string]string{}
)

// Declarations returns every setting, sorted by key.
func Declarations() []Declaration {
	return slices.SortedFunc(maps.Values(declared), func(a, b Declaration) int { return cmp.Compare(a.Key, b.Key) })
}

// CurrentName returns today's name for a key that Hadoop has renamed, and any other key unchanged.
func CurrentName(key string) string { return cmp.Or(renamed[key], key) }

func declare[T any](key, fallback string, parse func(string) (T, error), help string, former ...string) Setting[T] {
	if _, twice := declared[key]; twice {
		panic("conf: " + key + " is declared twice")
	}
	check := func(text string) error {
		_, err := parse(text)
		return err
	}
	declared[key] = Declaration{Key: key, Default: fallback, Help: help, Former: former, check: check}
	for _, name := range former {
		renamed[name] = key
	}
	return Setting[T]{Key: key, parse: parse}
}

func closestKey(key string) string {
	distance := func(d Declaration) int { return smetrics.WagnerFischer(key, d.Key, 1, 1, 1) }
	return slices.MinFunc(Declarations(), func(a, b Declaration) int { return distance(a) - distance(b) }).Key
}

// verbatim keeps white space, which is the whole value of a separator.
func verbatim(s string) (string, error) { return s, nil }

func text(s string) (string, error) { return strings.TrimSpace(s), nil }

func list(s string) ([]string, error) {
	var items []string
	for item := range strings.SplitSeq(s, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items, nil
}

func boolean(s string) (bool, error) {
	value, err := strconv.ParseBool(strings.ToLower(strings.TrimSpace(s)))
	if err != nil {
		return false, errors.New("want true or false")
	}
	return value, nil
}

func atLeast(least int) func(string) (int, error) {
	return func(s string) (int, error) {
		n, err := strconv.Atoi(strings.TrimSpace(s))
		if err != nil || n < least {
			return 0, fmt.Errorf("want a whole number, at least %d", least)
		}
		return n, nil
	}
}

// size reads a byte count with Hadoop's binary suffixes.
func size(s string) (int64, error) {
	s = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(s)), "b")
	shift := 0
	if s != "" {
		if shift = 10 * (1 + strings.IndexByte("kmgtp", s[len(s)-1])); shift > 0 {
			s = s[:len(s)-1]
		}
	}
	n, err := strconv.ParseInt(s, 10, 64)
	if err != nil || n < 0 || n > math.MaxInt64>>shift {
		return 0, errors.New("want a size such as 4096, 256m or 2g")
	}
	return n << shift, nil
}

// sizeOrNone is size for a limit that -1 lifts.
func sizeOrNone(s string) (int64, error) {
	if strings.TrimSpace(s) == "-1" {
		return -1, nil
	}
	return size(s)
}

// duration reads a time such as 30s or 7d. A bare number is in the unit that Hadoop gives the key.
func duration(unit time.Duration) func(string) (time.Duration, error) {
	return func(s string) (time.Duration, error) {
		s = strings.TrimSpace(s)
		scale := unit
		if days, ok := strings.CutSuffix(s, "d"); ok {
			s, scale = days, 24*time.Hour
		}
		d, err := time.ParseDuration(s)
		if n, notBare := strconv.ParseFloat(s, 64); notBare == nil && n*float64(scale) < math.MaxInt64 { // Beyond that, and for NaN, Go's result depends on the processor.
			d, err = time.Duration(n*float64(scale)), nil
		}
		if err != nil || d < 0 {
			return 0, errors.New("want a time such as 500ms, 30s or 7d")
		}
		return d, nil
	}
}
