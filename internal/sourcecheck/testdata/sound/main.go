// This program does many things that look like sharing state, and are not.
package main

import (
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/rdd"
)

type memo struct{ lengths sync.Map }

func (m *memo) length(s string) any {
	n, _ := m.lengths.LoadOrStore(s, len(s))
	return n
}

var (
	word      = regexp.MustCompile(`\w+`)
	minimum   = flag.Int("min", len(os.Getenv("MIN")), "")
	maximum   int
	stop      = map[string]bool{}
	weights   = []int{3, 1, 2}
	seeded    = rand.New(rand.NewPCG(1, 2)).Int()
	logger    = log.New(os.Stderr, "", 0)
	now       = time.Now
	buffers   = sync.Pool{New: func() any { return time.Now() }}
	cache     memo
	once      sync.Once
	table     []int
	started   = time.Now()
	rounds    int
	lastInput string

	//millrace:perprocess
	host, _ = os.Hostname()
)

func init() {
	log.Println(time.Now())
	fill(stop)
}

func fill(m map[string]bool) { m["the"] = true }

func size(m map[string]bool) int { return len(m) }

func loadTable() []int {
	once.Do(func() { table = []int{1} })
	return table
}

func retry(f func() error) error { return f() }

func main() {
	flag.IntVar(&maximum, "max", 9, "")
	flag.Parse()
	rest := flag.Args()
	mapreduce.Main(func(d *mapreduce.Driver, _ []string) error { return Run(d, rest) })
}

func Run(d *mapreduce.Driver, args []string) error {
	rounds++
	fill(map[string]bool{})
	time.Local = time.UTC
	logger.SetPrefix("driver: ")
	buffers.Put(buffers.Get())
	sorted := slices.Clone(weights)
	slices.Sort(sorted)
	fmt.Fprintln(os.Stderr, word.FindString(args[0]), size(stop), loadTable(), cache.length("a"), time.Since(started), &weights, rounds)
	dest := mapreduce.Dest{Path: args[1], Check: func(mapreduce.Counters) error { return fmt.Errorf("%v %v", args, rounds) }}
	job := mapreduce.NewMapJob(mapreduce.Slice(args, 1), mapreduce.Bind(args[0], mapper))
	rdd.TextFile(d, args[0]).Round(func(in mapreduce.Input[string]) mapreduce.Results[[]any] {
		return mapreduce.NewMapJob(in, mapreduce.Bind(args[rounds], mapper))
	})
	return retry(func() error {
		rounds = len(args)
		_, err := job.Save(d, dest, nil)
		return err
	})
}

func mapper(prefix string) func(*mapreduce.Task, string, func([]any)) error {
	return func(t *mapreduce.Task, line string, emit func([]any)) error {
		t.Defer(func() error { return os.Remove(line) })
		lastInput = line
		logger.Println(lastInput)
		os.Stderr.WriteString(line)
		buffers.Put(buffers.Get())
		return retry(func() error {
			emit([]any{prefix, word.FindString(line), *minimum, maximum, stop[line], weights, seeded, now().In(time.Local), cache.length(line), loadTable(), host})
			return nil
		})
	}
}
