package streaming

import (
	"bytes"
	"log/slog"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	ft "github.com/millrace-project/millrace/internal/formattest"
	"github.com/millrace-project/millrace/internal/fuzztest"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/mrtest"
)

func FuzzCommandLine(f *testing.F) {
	f.Add(`cut -d' ' -f1 "a'b"c 'open`)
	f.Add("-input a,{b,c} d -Dk=v -file x -file x -numReduceTasks 2 -io text -lazyOutput")
	argument := regexp.MustCompile(`"([^"]*)"?|'([^']*)'?|([^ "']+)`)
	f.Fuzz(func(t *testing.T, line string) {
		var want []string
		for _, m := range argument.FindAllStringSubmatch(line, -1) {
			if arg := m[1] + m[2] + m[3]; arg != "" {
				want = append(want, arg)
			}
		}
		if got := splitCommand(line); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
		if got := splitPaths(line); strings.Join(got, ",") != line {
			t.Fatalf("the paths are %q", got)
		}
		if flags, err := parseFlags(want); err == nil && len(flags.genericOptions())%2 != 0 {
			t.Fatalf("an option lacks its value: %q", flags.genericOptions())
		}
	})
}

func FuzzOutputLine(f *testing.F) {
	f.Add("a::b::c", "::", uint8(2))
	f.Fuzz(func(t *testing.T, line, separator string, n uint8) {
		if separator == "" {
			return
		}
		wantKey, wantValue := line, ""
		if fields := strings.Split(line, separator); n > 0 && len(fields) > int(n) {
			wantKey, wantValue = strings.Join(fields[:n], separator), strings.Join(fields[n:], separator)
		}
		if key, value := (&script{outSeparator: separator, keyFields: int(n)}).cut(line); key != wantKey || value != wantValue {
			t.Fatalf("got %q and %q", key, value)
		}
	})
}

func FuzzFieldSpecs(f *testing.F) {
	f.Add("-n -k2.2,3.1r -k 1,1", "1:-07.50:b", "-7.5")
	f.Add("0,3-1,2-,-4", "12", "012.01")
	number := regexp.MustCompile(`^-?[0-9]+(\.[0-9]+)?$`)
	f.Fuzz(func(t *testing.T, options, a, b string) {
		fuzztest.Bounded(t, 8<<20+len(options)<<20, func() {
			if fields, rest, err := parseFieldList(options); err == nil {
				selection{separator: ":"}.join(strings.Split(a, ":"), fields, rest)
			}
		})
		if k, err := parseKeyFields(options, ":"); err == nil {
			x, y := k.appendSortKey(nil, a), k.appendSortKey(nil, b)
			if k.hash(a); len(x) != len(y) && (bytes.HasPrefix(x, y) || bytes.HasPrefix(y, x)) {
				t.Fatalf("one of the sort keys %x and %x starts the other", x, y)
			}
		}
		if number.MatchString(a) && number.MatchString(b) {
			x, _ := new(big.Rat).SetString(a)
			y, _ := new(big.Rat).SetString(b)
			if got := bytes.Compare(appendNumber(nil, a), appendNumber(nil, b)); got != x.Cmp(y) {
				t.Fatalf("the numbers compare as %d", got)
			}
		}
	})
}

func FuzzReports(f *testing.F) {
	d := mrtest.Driver(f, "millrace.history.enabled=false")
	f.Add("reporter:counter:g,c,5\nreporter:counter:g,c,d,1\nreporter:status:busy\nreporter:counter: g,c,-2 \nplain")
	counter := regexp.MustCompile(`^([^,]*),([^,]*),([-+]?[0-9]+)$`)
	f.Fuzz(func(t *testing.T, stderr string) {
		lines, want := strings.Split(stderr, "\n"), mapreduce.Counters{}
		for _, line := range lines {
			text, isCounter := strings.CutPrefix(line, "reporter:counter:")
			if m := counter.FindStringSubmatch(strings.TrimSpace(text)); isCounter && m != nil {
				if n, err := strconv.ParseInt(m[3], 10, 64); err == nil {
					want[mapreduce.Counter{Group: m[1], Name: m[2]}] += n
				}
			}
		}
		_, got, err := mapreduce.NewMapJob(mapreduce.Slice(lines, 1), func(t *mapreduce.Task, line string, _ func(int)) error {
			reporter{t, slog.New(slog.DiscardHandler), "reporter:"}.line(line)
			return nil
		}).Collect(d)
		ft.Must(t, err)
		for _, counters := range []mapreduce.Counters{got, want} {
			maps.DeleteFunc(counters, func(c mapreduce.Counter, n int64) bool {
				return n == 0 || c.Group == mapreduce.MapInputRecords.Group || strings.HasSuffix(c.Group, " Counters")
			})
		}
		if !maps.Equal(got, want) {
			t.Fatalf("counted %v, want %v", got, want)
		}
	})
}
