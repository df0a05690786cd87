package main

import (
	"encoding/json"
	"flag"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/millrace-project/millrace/internal/sourcecheck/testdata/faulty/lib"
	"github.com/millrace-project/millrace/mapreduce"
)

type list []string

func (l *list) Set(s string) error { *l = append(*l, s); return nil }
func (l *list) String() string     { return strings.Join(*l, ",") }

type index struct{ words map[string]bool }

func (x *index) learn(word string)    { x.words[word] = true }
func (x *index) has(word string) bool { return x.words[word] }

var (
	pattern, suffix, late, byFunc, inMain, viaInterface, inInput string

	stop    = map[string]bool{}
	filled  = map[string]bool{}
	known   = index{map[string]bool{}}
	options struct{ Limit int }
	limit   atomic.Int64
	names   list
	total   int

	started = time.Now()
	cutoff  = started.Add(-time.Hour)
	salt    = draw()
	region  string
	verbose bool

	tests = map[string]func(string) bool{"suffix": func(s string) bool {
		return strings.HasSuffix(s, suffix) // want "suffix, which the driver assigns"
	}}
)

func draw() int { return rand.IntN(10) }

func init() {
	flag.Var(&names, "name", "")
	flag.Func("by", "", func(s string) error { byFunc = s; return nil })
	value, _ := os.LookupEnv("REGION")
	region = strings.ToLower(value)
	if os.Getenv("VERBOSE") != "" {
		verbose = true
	}
}

func main() {
	inMain = "x"
	mapreduce.Main(Run)
}

func fill(m map[string]bool) { put(m, "a") }

func put(m map[string]bool, key string) { m[key] = true }

func longerThan(n int) func(string) bool {
	return func(s string) bool { return len(s) > n } // want "captures n,"
}

func Run(d *mapreduce.Driver, args []string) error {
	pattern, suffix, viaInterface, inInput = args[0], args[1], args[2], args[3]
	lib.Threshold = len(args)
	stop[args[0]] = true
	fill(filled)
	known.learn(args[0])
	limit.Store(3)
	flag.StringVar(&late, "late", "", "")
	if err := json.Unmarshal([]byte(args[0]), &options); err != nil {
		return err
	}

	in := input{}
	lib.Filter(in, lib.Long)
	lib.Filter(in, longerThan(3))
	lib.Filter(in, known.has) // want "known.has captures known"
	word := args[0]
	equal := func(s string) bool { return s == word || s == args[1] } // want "captures word, args,"
	lib.Filter(in, equal)
	_, err := mapreduce.NewMapJob(in, mapper).Save(d, mapreduce.Dest{}, func(io.Writer) mapreduce.Encoder[any] { return encoder{} })
	println(total)
	return err
}

func mapper(_ *mapreduce.Task, line string, emit func(any)) error {
	emit(matches(line))
	emit(stop[line])      // want "stop, which the driver assigns"
	emit(filled[line])    // want "filled, which the driver assigns"
	emit(known.has(line)) // want "known, which the driver assigns"
	emit(options.Limit)   // want "options, which the driver assigns"
	emit(limit.Load())    // want "limit, which the driver assigns"
	emit(late)            // want "late, which the driver assigns"
	emit(byFunc)          // want "byFunc, which the driver assigns"
	emit(inMain)          // want "inMain, which the driver assigns"
	emit(names)           // want "names, which is a flag"
	emit(cutoff)          // want "from time.Now"
	emit(salt)            // want "from math/rand/v2.IntN"
	emit(region)          // want "from os.LookupEnv"
	emit(verbose)         // want "from os.Getenv"
	emit(os.Args)         // want "reads os.Args"
	total++               // want "total, which the driver reads"
	emit(tests[line](line))
	return nil
}

func matches(line string) bool { return strings.Contains(line, pattern) } // want "pattern, which the driver assigns"

type encoder struct{}

func (encoder) Encode(any) error { println(viaInterface); return nil } // want "viaInterface, which the driver assigns"
func (encoder) Close() error     { return nil }

type input struct{}

func (input) Splits(*mapreduce.Driver, int) ([]mapreduce.Split, error) { return nil, nil }

func (input) Read(_ *mapreduce.Task, _ mapreduce.Split, emit func(string)) error {
	emit(inInput) // want "inInput, which the driver assigns"
	return nil
}
