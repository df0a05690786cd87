package ship

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

func roundTrip[T any](t testing.TB, c *Cache, v T) (T, *Program) {
	t.Helper()
	code, blobs, err := Encode(v)
	if err != nil {
		t.Fatal(err)
	}
	p, err := c.Decode(code, blobs)
	if err != nil {
		t.Fatal(err)
	}
	return p.Value.(T), p
}

func check(v any) error {
	_, _, err := Encode(v)
	return err
}

type task struct{ name string }

func resolved[F any](t testing.TB, f F) F {
	t.Helper()
	f, err := Resolve(&task{"t1"}, f)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func nextLine() string {
	_, _, line, _ := runtime.Caller(1)
	return fmt.Sprintf("ship_test.go:%d", line+1)
}

func double(n int) int { return 2 * n }

//go:noinline
func adder(k int) func(int) int { return func(n int) int { return n + k } }

type operator interface{ apply(int) string }

type mapped[T any] struct {
	f    func(int) T
	show func(T) string
}

func (m *mapped[T]) apply(n int) string { return m.show(m.f(n)) }

//go:noinline
func newMapped[T any](f func(int) T) operator {
	return &mapped[T]{f, func(v T) string { return fmt.Sprintf("%T %v", v, v) }}
}

func TestGenericOperatorsTravelBehindInterfaces(t *testing.T) {
	sent := []operator{newMapped(double), newMapped(Bind(5, adder)), newMapped(func(n int) time.Duration { return time.Duration(n) }), nil}
	got, _ := roundTrip(t, new(Cache), sent)
	for i, want := range []string{"int 6", "int 8", "time.Duration 3ns"} {
		if text := got[i].apply(3); text != want {
			t.Errorf("operator %d gave %q, want %q", i, text, want)
		}
	}
	if got[3] != nil {
		t.Error("a nil interface arrived as", got[3])
	}
}

func TestRefusals(t *testing.T) {
	limit := len(t.Name())
	at := nextLine()
	capturing := func(n int) bool { return n > limit }
	wantError(t, check(map[string]any{"deep": []func(int) bool{capturing}}), at, "captures", "mapreduce.Bind")
	wantError(t, check(new(strings.Builder).Len), "strings.(*Builder).Len", "receiver")
	wantError(t, check(reflect.MakeFunc(reflect.TypeFor[func()](), nil).Interface()), "reflect")

	at = nextLine()
	bound := Bind(1, func(k int) func() int { return func() int { return k + limit } })
	wantError(t, check(bound), at, "captures")
	if bound() != 1+limit {
		t.Error("a function that cannot be shipped should still work where it is")
	}
	at = nextLine()
	bound = Bind(struct{ done chan int }{}, func(struct{ done chan int }) func() int { return runtime.NumCPU })
	wantError(t, check(bound), at, "field done is a chan int")
}

func lookup(table []int) func(int) int { return func(i int) int { return table[i] } }

func TestBindTakesItsArgumentAtOnce(t *testing.T) {
	table := []int{7}
	f := Bind(table, lookup)
	table[0] = 8
	shipped, _ := roundTrip(t, new(Cache), f)
	if f(0) != 7 || shipped(0) != 7 || resolved(t, shipped)(0) != 7 {
		t.Error("a later change reached the bound function")
	}
}

func address(table []int) func() *int { return func() *int { return &table[0] } }

func TestLargeArgumentsAreSharedBlobs(t *testing.T) {
	f := Bind(make([]int, 1<<16), address)
	code, blobs, err := Encode([]func() *int{f, f, Bind(f, func(f func() *int) func() *int { return f })})
	if err != nil || len(blobs) != 1 || len(code) > blobSize {
		t.Fatalf("got %d bytes of code, %d blobs, error %v", len(code), len(blobs), err)
	}
	_, err = new(Cache).Decode(code, nil)
	wantError(t, err, "was not sent")

	var c Cache
	first, _ := roundTrip(t, &c, f)
	where := resolved(t, first)()
	runtime.GC()
	if second, _ := roundTrip(t, &c, f); resolved(t, second)() != where {
		t.Error("the next stage decoded the argument again")
	}
	for i := range 20 {
		roundTrip(t, &c, Bind(i, adder))
		runtime.GC()
	}
	if len(c.arguments) > len(c.recent)+2 {
		t.Errorf("the cache keeps %d arguments that nothing uses", len(c.arguments))
	}
}

func counter(step int) func() int {
	n := 0
	return func() int { n += step; return n }
}

type wrapper struct {
	inner []func() int
	label func() string
}

func wrap(w *wrapper) func() string {
	return func() string { return fmt.Sprint(w.label(), w.inner[0]()) }
}

func label(t *task, prefix string) (func() string, error) {
	if prefix == "" {
		return nil, errors.ErrUnsupported
	}
	return func() string { return prefix + t.name }, nil
}

func TestNestedFunctionsAreMadeOncePerTask(t *testing.T) {
	f, p := roundTrip(t, new(Cache), Bind(&wrapper{[]func() int{Bind(2, counter)}, Setup("in ", label)}, wrap))
	for range 2 {
		own := resolved(t, f)
		if got := own() + "," + own(); got != "in t12,in t14" {
			t.Errorf("got %q", got)
		}
	}
	if err := p.Verify(); err != nil {
		t.Error(err)
	}
}

func TestSetup(t *testing.T) {
	if _, err := Resolve(&task{}, Setup("", label)); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("got %v, want make's error", err)
	}
	defer func() { wantError(t, recover().(error), "needs a task") }()
	Setup("x", label)()
}

func TestResolveFollowsChains(t *testing.T) {
	type named func(int) int
	f := resolved(t, named(Bind(4, func(k int) func(int) int { return Bind(k, adder) })))
	if bindingOf(wordOf(f)) != nil || f(1) != 5 {
		t.Error("the result is not make's own")
	}
	if resolved(t, named(nil)) != nil {
		t.Error("nil did not stay nil")
	}
}

func TestConcurrentCallsNeverShareState(t *testing.T) {
	f := Bind(0, func(int) func(...int) int {
		var kept int
		return func(n ...int) int { kept = n[0]; runtime.Gosched(); return kept }
	})
	var wg sync.WaitGroup
	for g := range 4 {
		wg.Go(func() {
			for range 200 {
				if got := f(g); got != g {
					t.Errorf("got %d, want %d", got, g)
				}
			}
		})
	}
	wg.Wait()
}

func TestVerifyFindsChangedArguments(t *testing.T) {
	type table = map[string][]int
	at := nextLine()
	inner := Bind(table{"a": make([]int, 100), "b": nil}, func(m table) func() int { return func() int { m["a"][99]++; return m["a"][99] } })
	outer := Bind(inner, func(f func() int) func() int { return f })
	var c Cache
	for range 2 { // The second stage must get a fresh copy.
		f, p := roundTrip(t, &c, outer)
		if err := p.Verify(); err != nil {
			t.Fatal(err)
		}
		if got := resolved(t, f)(); got != 1 {
			t.Errorf("got %d, want 1", got)
		}
		wantError(t, p.Verify(), at, "changed")
	}
}

func TestArgumentsMayFillThemselvesIn(t *testing.T) {
	type tools struct {
		counts []int
		direct *strings.Replacer
		hidden []any
	}
	arg := tools{[]int{0}, strings.NewReplacer("ab", "c", "x", "y"), []any{strings.NewReplacer("c", "d")}}
	f, p := roundTrip(t, new(Cache), Bind(arg, func(t tools) func(string) string {
		return func(s string) string {
			if s == "change" {
				t.counts[0]++
			}
			return t.hidden[0].(*strings.Replacer).Replace(t.direct.Replace(s))
		}
	}))
	for range 2 {
		if got := resolved(t, f)("abx"); got != "dy" || p.Verify() != nil {
			t.Errorf("got %q, %v", got, p.Verify())
		}
	}
	resolved(t, f)("change")
	wantError(t, p.Verify(), "changed")
}

//go:noinline
func closures[T any](n int, text string) (free, word, words func() any) {
	return func() any { return new(T) },
		func() any { return []any{new(T), n} },
		func() any { return []any{new(T), n, text} }
}

// Closures land at every position in their spans, next to live and dead neighbours.
func TestAMillionClosures(t *testing.T) {
	kept := make([]any, 1<<12)
	likeAnAddress := int(reflect.ValueOf(double).Pointer())
	var buffer []byte
	for i := range 1_000_000 / 4 {
		free, word, words := closures[int](likeAnAddress, "text")
		plain := adder(likeAnAddress)
		kept[i*7%len(kept)] = []any{free, word, words, plain}
		var err error
		if buffer, err = appendPlainFunc(buffer[:0], wordOf(free)); err != nil {
			t.Fatal(i, err)
		}
		if isTwoWords(wordOf(word)) || isTwoWords(wordOf(words)) {
			t.Fatal(i, "a closure that captures was measured as two words")
		}
		if _, err := appendPlainFunc(nil, wordOf(plain)); err == nil {
			t.Fatal(i, "a captured number was taken for a dictionary")
		}
	}
}

func BenchmarkResolve(b *testing.B) {
	f, _ := roundTrip(b, new(Cache), Bind(5, adder))
	for b.Loop() {
		resolved(b, f)
	}
}

func BenchmarkVerifyMap(b *testing.B) {
	table := map[string]int{}
	for i := range 100_000 {
		table[fmt.Sprint("key", i)] = i
	}
	_, p := roundTrip(b, new(Cache), Bind(table, func(map[string]int) func() { return runtime.GC }))
	for b.Loop() {
		if err := p.Verify(); err != nil {
			b.Fatal(err)
		}
	}
}

func TestSiteSkipsTheStandardLibrary(t *testing.T) {
	at := nextLine()
	if site := sync.OnceValue(Site)(); site != at {
		t.Errorf("got %s, want %s", site, at)
	}
}
