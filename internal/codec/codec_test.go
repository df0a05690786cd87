package codec

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand"
	"net/netip"
	"os"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/quick"
	"time"
	"unique"
	"unsafe"
)

type tree struct {
	Label    string
	Left     *tree
	Children [2]*leaf
}

type leaf struct {
	On     bool
	Weight float32
}

type everything struct {
	Small   int8
	Wide    uint64
	Complex complex64
	Texts   [2]string
	Padded  []leaf
	Grid    [][]float64
	Bytes   []byte
	Units   []struct{}
	Index   map[string][]pair[string, int16]
	Set     map[leaf]struct{}
	Twice   **int
}

func checkRoundTrip[T any](t *testing.T, values ...T) {
	t.Helper()
	c := must(For[T]())
	var data []byte
	for _, v := range values {
		start := len(data)
		data = c.Append(data, v)
		if c.Size >= 0 && len(data)-start != c.Size {
			t.Fatalf("%#v took %d bytes, but Size is %d", v, len(data)-start, c.Size)
		}
	}
	d := Decoder{Data: data}
	var decoded []T
	for range values {
		decoded = append(decoded, c.Decode(&d))
	}
	runtime.GC() // Slabs must keep what they point to.
	var again []byte
	for i, v := range values {
		if clone := c.Clone(v); !reflect.DeepEqual(decoded[i], v) || !reflect.DeepEqual(clone, v) {
			t.Fatalf("%#v was decoded as %#v and cloned as %#v", v, decoded[i], clone)
		}
		again = c.Append(again, decoded[i])
	}
	if len(d.Data) != 0 || !bytes.Equal(again, data) {
		t.Fatalf("%T: %d bytes left over, or equal values gave different bytes", values, len(d.Data))
	}
}

func checkRandom[T any](t *testing.T, n int) {
	t.Helper()
	random := rand.New(rand.NewSource(1))
	values := make([]T, n)
	for i := range values {
		v, _ := quick.Value(reflect.TypeFor[T](), random)
		values[i] = v.Interface().(T)
	}
	checkRoundTrip(t, values...)
}

func TestRandomValuesSurvive(t *testing.T) {
	checkRandom[string](t, 300)
	checkRandom[int16](t, 300)
	checkRandom[float64](t, 300)
	checkRandom[struct{}](t, 3)
	checkRandom[[3]leaf](t, 300)
	checkRandom[[]int64](t, 1000)
	checkRandom[[]string](t, 300)
	checkRandom[pair[string, int64]](t, 300)
	checkRandom[visit](t, 300)
	checkRandom[tree](t, 50)
	checkRandom[everything](t, 50)
}

// csv has its own encoding, and a field that the codec would refuse.
type csv struct {
	cells []string
	Ready chan int
}

func (c csv) AppendRecord(dst []byte) []byte { return append(dst, strings.Join(c.cells, ",")...) }

func (c *csv) ParseRecord(data []byte) error {
	if c.cells = strings.Split(string(data), ","); c.cells[0] == "bad" {
		return errors.ErrUnsupported
	}
	return nil
}

func TestParticularValuesSurvive(t *testing.T) {
	checkRoundTrip(t, nil, []int{}, make([]int, 100_000))
	checkRoundTrip(t, nil, map[int]int{}, map[int]int{1: 0, 0: 1})
	checkRoundTrip(t, 1, 0, -1)
	checkRoundTrip(t, "", strings.Repeat("x", 127), strings.Repeat("y", 128))
	checkRoundTrip(t, big.NewInt(-1<<62), nil)
	checkRoundTrip[any](t, nil, 1, "a", &leaf{On: true}, (*leaf)(nil), map[string]any{"k": []any{1.5, nil}})
	checkRoundTrip[fmt.Stringer](t, time.Second, nil, netip.MustParseAddr("::1"))
	checkRoundTrip(t, csv{cells: []string{"a", strings.Repeat("b", 200)}})

	type embedding struct {
		csv
		extra int
	}
	checkRoundTrip(t, embedding{csv{cells: []string{"a"}}, 5})
}

func TestAddressesStayComparable(t *testing.T) {
	c := must(For[netip.AddrPort]())
	for _, v := range []netip.AddrPort{{}, netip.MustParseAddrPort("10.0.0.1:80"), netip.MustParseAddrPort("[fe80::1%eth0]:1")} {
		if got := c.Decode(&Decoder{Data: c.Append(nil, v)}); got != v {
			t.Errorf("%v became %v", v, got)
		}
	}
}

func TestTimesKeepInstantAndZone(t *testing.T) {
	type day time.Time
	c := must(For[day]())
	moment := time.Date(2027, 1, 2, 3, 4, 5, 6, time.UTC)
	times := []time.Time{{}, moment, moment.Local(), moment.In(time.FixedZone("", -3600)), moment.In(time.FixedZone("CET", 17))}
	times = append(times, moment.In(time.FixedZone("CET", 3600)))
	for _, name := range []string{"Europe/Paris", "CET", "Etc/GMT+5"} {
		if zone, err := time.LoadLocation(name); err == nil {
			times = append(times, moment.In(zone))
		}
	}
	for _, v := range times {
		got := time.Time(c.Decode(&Decoder{Data: c.Append(nil, day(v))}))
		if got.String() != v.String() || got.AddDate(0, 6, 0).String() != v.AddDate(0, 6, 0).String() || v.IsZero() && got != v {
			t.Errorf("%v became %v", v, got)
		}
	}
}

func TestPaddingIsNotEncoded(t *testing.T) {
	c := must(For[[]leaf]())
	dirty := make([]leaf, 1)
	bytesAt(unsafe.Pointer(&dirty[0]), 4)[2] = 0xFF
	if !bytes.Equal(c.Append(nil, dirty), c.Append(nil, make([]leaf, 1))) {
		t.Error("equal values gave different bytes")
	}
}

func TestCopiesShareNothingMutable(t *testing.T) {
	type record struct {
		text  string
		lists [][]byte
		index map[string]*int
		any   any
	}
	buffer := []byte("text")
	fresh := func(text string) record {
		return record{text, [][]byte{{1}, {2}}, map[string]*int{"k": new(3)}, []int{4}}
	}
	c := must(For[record]())
	original := fresh(alias(buffer))
	data := c.Append(nil, original)
	clone := c.Clone(original)
	for _, r := range []record{original, c.Decode(&Decoder{Data: data})} {
		_ = append(r.lists[0], 9)
		if r.lists[1][0] != 2 {
			t.Error("appending to one slice changed its neighbour")
		}
		r.lists[0][0], *r.index["k"], r.any.([]int)[0] = 0, 0, 0
	}
	buffer[0] = 'n'
	if want := fresh("text"); !reflect.DeepEqual(clone, want) || !reflect.DeepEqual(c.Decode(&Decoder{Data: data}), want) {
		t.Error("a change reached the clone or the encoded bytes")
	}
}

func TestProperties(t *testing.T) {
	type properties struct{ flat, immutable, addresses bool }
	got := []properties{
		propertiesOf[[2]leaf](), propertiesOf[visit](), propertiesOf[time.Time](), propertiesOf[tree](), propertiesOf[[]*pair[int, error]](),
	}
	want := []properties{{true, true, false}, {false, true, false}, {false, true, false}, {}, {addresses: true}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if n := must(For[[]string]()).Heap([]string{"abc", "de"}); n != 2*16+5 {
		t.Errorf("Heap gave %d", n)
	}
}

func propertiesOf[T any]() struct{ flat, immutable, addresses bool } {
	c := must(For[T]())
	return struct{ flat, immutable, addresses bool }{c.Flat, c.Immutable, c.Addresses}
}

func errorOf[T any](_ T, err error) error { return err }

func panicOf(f func()) (err error) {
	defer func() { err, _ = recover().(error) }()
	f()
	return nil
}

type forgetful int

func (forgetful) AppendRecord(dst []byte) []byte { return dst }
func (forgetful) ParseRecord([]byte) error       { return nil }

func TestRefusals(t *testing.T) {
	ring := &tree{Left: &tree{Left: &tree{}}}
	ring.Left.Left.Left = ring.Left
	loop := map[string]any{"other": []any{1}}
	loop["self"] = loop
	type chain struct{ next *chain }
	knot := &chain{}
	knot.next = knot
	trees, anys := must(For[*tree]()), must(For[any]())
	for i, test := range []struct {
		err  error
		want string
	}{
		{errorOf(For[pair[int, []struct{ done chan int }]]()), "field Value[].done is a chan int"},
		{errorOf(For[map[string]func()]()), "func()"},
		{errorOf(For[*os.File]()), "another process"},
		{errorOf(For[unique.Handle[string]]()), "another process"},
		{errorOf(KeyFor[pair[int, map[int]int]]()), "field Value is a map[int]int"},
		{errorOf(For[forgetful]()), "pointer receiver"},
		{errorOf(KeyFor[*big.Int]()), "do not order"},
		{errorOf(KeyFor[any]()), "no order"},
		{panicOf(func() { trees.Append(nil, ring) }), "cyclic"},
		{panicOf(func() { trees.Clone(ring) }), "cyclic"},
		{panicOf(func() { trees.Heap(ring) }), "cyclic"},
		{panicOf(func() { anys.Append(nil, loop) }), "cyclic"},
		{panicOf(func() { anys.Append(nil, runtime.GC) }), "func()"},
		{panicOf(func() { anys.Append(nil, reflect.Zero(reflect.ArrayOf(12345, reflect.TypeFor[leaf]())).Interface()) }), "run time"},
		{panicOf(func() { must(KeyFor[*chain]()).Append(nil, knot) }), "cyclic"},
		{panicOf(func() { must(For[csv]()).Clone(csv{cells: []string{"bad"}}) }), "ParseRecord: unsupported"},
	} {
		if test.err == nil || !strings.Contains(test.err.Error(), test.want) {
			t.Errorf("case %d: got %v, want an error with %q", i, test.err, test.want)
		}
	}
}

func TestDataCutShortPanics(t *testing.T) {
	c := must(For[everything]())
	v, _ := quick.Value(reflect.TypeFor[everything](), rand.New(rand.NewSource(2)))
	data := c.Append(nil, v.Interface().(everything))
	for n := 0; n < len(data); n += 1 + n/100 {
		if panicOf(func() { c.Decode(&Decoder{Data: data[:n]}) }) == nil {
			t.Fatalf("%d of %d bytes were decoded", n, len(data))
		}
	}
	huge := Decoder{Data: appendUvarint(nil, math.MaxInt64/2)}
	if panicOf(func() { must(For[[]int64]()).Decode(&huge) }) == nil {
		t.Error("a length beyond the data was believed")
	}
}

// Checkpoints hold these bytes, so they may never change.
func TestEncodingIsStable(t *testing.T) {
	type record struct {
		N int16
		S string
		L []uint8
		M map[bool]*int8
		T time.Time
	}
	got := must(For[record]()).Append(nil, record{-2, "hi", []uint8{7}, map[bool]*int8{true: new(int8(5)), false: nil}, time.Unix(1, 2).UTC()})
	const want = "feff" + "026869" + "0207" + "03" + "0000" + "010105" + "0100000000000000" + "02000000" + "01"
	if fmt.Sprintf("%x", got) != want {
		t.Errorf("got %x, want %s", got, want)
	}
}

func TestCommonRecordsDoNotAllocate(t *testing.T) {
	type record = pair[visit, []float64]
	c, k := must(For[record]()), must(KeyFor[visit]())
	v, buffer, d := record{aVisit, []float64{1, 2}}, make([]byte, 0, 1000), new(Decoder)
	if n := testing.AllocsPerRun(1000, func() {
		d.Data = k.Append(c.Append(buffer, v), aVisit)
		c.Heap(c.Decode(d))
		k.Decode(d)
	}); n != 0 {
		t.Errorf("%v allocations for each record", n)
	}
}

func TestErrorsStillMatchTheirSentinels(t *testing.T) {
	c := must(For[error]())
	sentinel := fmt.Errorf("no such order: %w", os.ErrNotExist)
	err := errors.Join(&os.PathError{Op: "read", Err: sentinel}, errors.ErrUnsupported)
	if c.Clone(sentinel) != sentinel { //nolint:errorlint // It must be the very same.
		t.Error("a copy of a sentinel is another error")
	}
	once := c.Decode(&Decoder{Data: c.Append(nil, err)})
	for _, got := range []error{once, c.Decode(&Decoder{Data: c.Append(nil, once)})} {
		for target, want := range map[error]bool{sentinel: true, os.ErrNotExist: true, errors.ErrUnsupported: true, os.ErrClosed: false} {
			if errors.Is(got, target) != want {
				t.Errorf("errors.Is(%q, %q) is not %v", got, target, want)
			}
		}
		if _, ok := errors.AsType[*os.PathError](got); !ok || got.Error() != err.Error() {
			t.Errorf("%q became %q", err, got)
		}
	}
}

func TestWhatIsNotEncodedDecodesAsZero(t *testing.T) {
	type guarded struct {
		mu sync.Mutex
		n  int64
	}
	c := must(For[[]guarded]())
	used := bytes.Repeat([]byte{0xFF}, 64)
	d := Decoder{Data: c.Append(nil, []guarded{{n: 7}}), plain: slab{base: unsafe.Pointer(&used[0]), size: len(used)}}
	if got := c.Decode(&d); got[0].n != 7 || !got[0].mu.TryLock() {
		t.Errorf("decoded % x", used[:16])
	}
}
