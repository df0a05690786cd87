package streaming

import (
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/mapreduce"
)

// A selection is one side of Hadoop's FieldSelectionMapReduce. Fields count from 0.
type selection struct {
	separator  string
	key, value []int
	// The value ends with all fields from rest on, unless it is negative.
	rest int
}

func parseSelection(c *conf.Conf, setting conf.Setting[string]) (s selection, err error) {
	s.separator = conf.SelectionSeparator.Get(c)
	if len(s.separator) > 1 && strings.ContainsAny(s.separator, `\[](){}.*+?^$|`) {
		return s, settingError{conf.SelectionSeparator.Key, fmt.Errorf("%q is a regular expression: give the separator itself", s.separator)}
	}
	key, value, _ := strings.Cut(setting.Get(c), ":")
	if s.key, _, err = parseFieldList(key); err == nil { // Hadoop ignores an open range in a key.
		s.value, s.rest, err = parseFieldList(value)
	}
	if err != nil {
		return s, settingError{setting.Key, err}
	}
	return s, nil
}

func parseFieldList(list string) (fields []int, rest int, err error) {
	rest = -1
	for item := range strings.SplitSeq(list, ",") {
		if item == "" {
			continue
		}
		from, to, isRange := strings.Cut(item, "-")
		if from == "" {
			from = "0"
		}
		first, firstErr := strconv.ParseUint(from, 10, 16)
		last, lastErr := first, error(nil)
		if to != "" {
			last, lastErr = strconv.ParseUint(to, 10, 16)
		}
		if firstErr != nil || lastErr != nil {
			return nil, 0, fmt.Errorf("%q is none of N, N-M and N-", item)
		} else if isRange && to == "" {
			rest = int(first)
			continue
		}
		for n := first; n <= last; n++ {
			fields = append(fields, int(n))
		}
	}
	return fields, rest, nil
}

func (s selection) hasValue() bool { return s.value != nil || s.rest >= 0 }

// mapRecords has Hadoop's quirks: no separator comes between an input's key and value, and a
// selection without key fields makes its value the key.
func (s selection) mapRecords(_ *mapreduce.Task, records iter.Seq2[string, string], emit func(key, value string)) error {
	var fields []string
	for key, value := range records {
		fields = s.split(fields[:0], key+value)
		if key, value = s.join(fields, s.key, -1), s.join(fields, s.value, s.rest); s.key == nil {
			key, value = value, ""
		}
		emit(key, value)
	}
	return nil
}

func (s selection) reduce(_ *mapreduce.Task, records iter.Seq2[string, string], emit func(key, value string)) error {
	var fields []string
	for key, value := range records {
		fields = s.split(fields[:0], key+s.separator+value)
		emit(s.join(fields, s.key, -1), s.join(fields, s.value, s.rest))
	}
	return nil
}

// split drops empty fields at the end, as Java does.
func (s selection) split(fields []string, line string) []string {
	for field := range strings.SplitSeq(line, s.separator) {
		fields = append(fields, field)
	}
	for len(fields) > 0 && fields[len(fields)-1] == "" {
		fields = fields[:len(fields)-1]
	}
	return fields
}

func (s selection) join(fields []string, chosen []int, rest int) string {
	var b strings.Builder
	for _, n := range chosen {
		if n < len(fields) {
			b.WriteString(fields[n])
		}
		b.WriteString(s.separator)
	}
	for n := rest; n >= 0 && n < len(fields); n++ {
		b.WriteString(fields[n])
		b.WriteString(s.separator)
	}
	return strings.TrimSuffix(b.String(), s.separator)
}
