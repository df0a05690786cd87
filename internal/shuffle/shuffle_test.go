package shuffle

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/millrace-project/millrace/internal/plan"
)

type record struct {
	partition  int
	key, value string
}

type failure struct{ error }

func newEnv(t testing.TB, limit, storage int64) *Env {
	env := &Env{
		Context: t.Context(), Store: NewStore(storage, []string{t.TempDir(), t.TempDir()}), Limit: limit,
		Fail: func(err error) { panic(failure{err}) }, Tick: func() {}, Counters: plan.Counters{},
	}
	t.Cleanup(env.Close)
	return env
}

func catch(f func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = cause.(failure).error
		}
	}()
	f()
	return nil
}

// randomRecords has keys with long common prefixes, zero bytes and repeats, and a few huge records.
func randomRecords(random *rand.Rand, n, partitions int) []record {
	prefix := strings.Repeat("p", random.IntN(4)*random.IntN(20))
	alphabet, longest := []string{"\x00\xff", "\x00\x01ab\xff", "abcdefghijklmnopqrstuvwxyz"}[random.IntN(3)], 1+random.IntN(24)
	records := make([]record, n)
	for i := range records {
		key := []byte(prefix[:len(prefix)-random.IntN(min(len(prefix), 1)+1)])
		for range random.IntN(longest) {
			key = append(key, alphabet[random.IntN(len(alphabet))])
		}
		records[i] = record{random.IntN(partitions), string(key), fmt.Sprint(random.Uint64())}
		if random.IntN(5000) == 0 {
			records[i].key += strings.Repeat("k", random.IntN(3*frameSize))
		}
	}
	return records
}

func write(env *Env, name Name, records []record, partitions int, sorted bool, level Level) (uint64, bool) {
	w := NewWriter(env, name, partitions, sorted, level)
	for _, r := range records {
		w.Add(r.partition, r.key, []byte(r.value))
	}
	return w.Finish()
}

// readAll converts only at the end, so that it notices bytes that were reused.
func readAll(reader *Reader, partition int) (records []record) {
	var kept [][2][]byte
	for key, value, ok := reader.Next(); ok; key, value, ok = reader.Next() {
		kept = append(kept, [2][]byte{key, value})
	}
	for _, pair := range kept {
		records = append(records, record{partition, string(pair[0]), string(pair[1])})
	}
	return records
}

func mapName(i int) Name { return Name{Stage: 1, Attempt: plan.AttemptID{Epoch: 1, Seq: uint64(i)}} }

// remoteFetcher serves from a store, after passing the stream's bytes through tamper.
func remoteFetcher(store *Store, tamper func([]byte) []byte) Fetcher {
	return func(_ context.Context, _ string, r Request) (io.ReadCloser, error) {
		var stream bytes.Buffer
		_ = store.Serve(&stream, r) // The reader notices the short stream.
		return io.NopCloser(bytes.NewReader(tamper(stream.Bytes()))), nil
	}
}

func TestEveryConfigurationGivesTheSameRecords(t *testing.T) {
	for seed := range uint64(24) {
		random := rand.New(rand.NewPCG(seed, 0))
		partitions, sorted := 1+random.IntN(5), seed%4 != 0
		maps := make([][]record, 1+random.IntN(6))
		for i := range maps {
			maps[i] = randomRecords(random, random.IntN(3)*random.IntN(8000), partitions)
		}
		want := slices.Concat(maps...)
		slices.SortStableFunc(want, func(a, b record) int {
			if sorted {
				return cmp.Or(a.partition-b.partition, cmp.Compare(a.key, b.key))
			}
			return a.partition - b.partition
		})
		fingerprints := map[int]uint64{}
		for _, c := range []struct {
			limit, storage int64
			level          Level
			compress       bool
		}{{1 << 30, 1 << 30, MemoryAndDisk, false}, {1 << 30, 0, Disk, true}, {20_000, 0, MemoryAndDisk, false}, {100_000, 1 << 20, MemoryAndDisk, true}} {
			here, there := newEnv(t, c.limit, c.storage), newEnv(t, c.limit, c.storage)
			here.Compress, there.Compress = c.compress, c.compress
			here.Store.Fetch = remoteFetcher(there.Store, slices.Clone)
			outputs := make([]plan.MapOutput, len(maps))
			for i, records := range maps {
				env := here
				if outputs[i].Attempt = mapName(i).Attempt; i%2 == 1 {
					env, outputs[i].Address = there, "there"
				}
				fingerprint, _ := write(env, mapName(i), records, partitions, sorted, c.level)
				if first, ok := fingerprints[i]; ok && first != fingerprint {
					t.Fatalf("seed %d, %+v: the fingerprint depends on memory", seed, c)
				}
				fingerprints[i] = fingerprint
			}
			var got []record
			for p := range partitions {
				got = append(got, readAll(here.Fetch(1, outputs, p, sorted), p)...)
			}
			if !slices.Equal(got, want) {
				t.Fatalf("seed %d, %+v: got %d records, want %d, or they differ", seed, c, len(got), len(want))
			}
			here.Store.Release(plan.Release{Stages: []plan.StageID{1}})
			left, _ := filepath.Glob(here.Store.dirs[0] + "/*")
			if len(left) > 0 || here.Store.free != c.storage {
				t.Fatalf("seed %d, %+v: after release, files %v and %d of the memory are left", seed, c, left, c.storage-here.Store.free)
			}
		}
	}
}

func TestFingerprintSeesRecordsMoveBetweenPartitions(t *testing.T) {
	env := newEnv(t, 1<<20, 1<<20)
	a, _ := write(env, mapName(0), []record{{0, "k", "v"}}, 2, false, MemoryAndDisk)
	b, _ := write(env, mapName(1), []record{{1, "k", "v"}}, 2, false, MemoryAndDisk)
	if a == b {
		t.Error("the fingerprints are equal")
	}
}

func TestAnyDamageToAFileFailsTheFetch(t *testing.T) {
	env := newEnv(t, 1<<20, 0)
	write(env, mapName(0), []record{{0, "key", "value"}, {0, "other", "value"}}, 1, true, Disk)
	out, _ := env.Store.get(mapName(0))
	good, err := os.ReadFile(out.path)
	if err != nil {
		t.Fatal(err)
	}
	for at := range good {
		flipped := slices.Clone(good)
		flipped[at] ^= 0x10
		for _, bad := range [][]byte{flipped, good[:at]} {
			if err := os.WriteFile(out.path, bad, 0o600); err != nil {
				t.Fatal(err)
			}
			err := catch(func() { readAll(env.Fetch(1, []plan.MapOutput{{Attempt: mapName(0).Attempt}}, 0, true), 0) })
			if !errors.As(err, new(*FetchError)) {
				t.Fatalf("damage at byte %d: got %v", at, err)
			}
		}
	}
}

func TestDamageToASpillFailsTheTask(t *testing.T) {
	for _, sorted := range []bool{false, true} {
		b := NewBuffer(newEnv(t, 1<<20, 0), 1, sorted)
		b.Add(0, "key", []byte("value"))
		b.Park()
		err := b.file.out.Flush()
		if err == nil {
			_, err = b.file.file.WriteAt([]byte("K"), headerSize+2)
		}
		if err != nil {
			t.Fatal(err)
		}
		if err := catch(func() { readAll(b.Read(0), 0) }); !errors.Is(err, ErrCorrupt) {
			t.Errorf("sorted %v: got %v", sorted, err)
		}
	}
}

func TestAReadersOwnShortageCondemnsNoOutput(t *testing.T) {
	env := newEnv(t, 1<<20, 0)
	for cause, blamed := range map[syscall.Errno]bool{syscall.EMFILE: false, syscall.ECONNREFUSED: true} {
		env.Store.Fetch = func(context.Context, string, Request) (io.ReadCloser, error) {
			return nil, fmt.Errorf("%w: %w", ErrUnreachable, cause)
		}
		err := catch(func() { env.Fetch(1, []plan.MapOutput{{Address: "there"}}, 0, false) })
		if !errors.Is(err, cause) || errors.As(err, new(*FetchError)) != blamed {
			t.Errorf("%v: got %#v", cause, err)
		}
	}
}

func TestDamageInTransitIsFetchedAgainAndThenBlamedOnItsMap(t *testing.T) {
	here, there := newEnv(t, 1<<20, 1<<20), newEnv(t, 1<<20, 1<<20)
	var outputs []plan.MapOutput
	want := []record{{0, "a", "1"}, {0, "b", "2"}}
	for i := range want {
		write(there, mapName(i), want[i:i+1], 1, false, MemoryAndDisk)
		outputs = append(outputs, plan.MapOutput{Attempt: mapName(i).Attempt, Address: "there"})
	}
	damaged := 1
	here.Store.Fetch = remoteFetcher(there.Store, func(stream []byte) []byte {
		if damaged--; damaged >= 0 {
			stream[len(stream)-1] ^= 1
		}
		return stream
	})
	if got := readAll(here.Fetch(1, outputs, 0, false), 0); !slices.Equal(got, want) {
		t.Errorf("after one damaged transfer: got %v", got)
	}
	there.Store.Discard(mapName(1))
	var lost *FetchError
	if err := catch(func() { here.Fetch(1, outputs, 0, false) }); !errors.As(err, &lost) || lost.Index != 1 {
		t.Errorf("with the second output gone: got %v", err)
	}
}

func TestEvictionTakesTheLeastRecentlyUsedOfOtherDatasets(t *testing.T) {
	records := []record{{0, "", strings.Repeat("x", 40_000)}}
	env := newEnv(t, 1<<20, 250_000) // Room for three.
	block := func(dataset plan.DatasetID, partition int) plan.BlockID {
		return plan.BlockID{Dataset: dataset, Partition: partition}
	}
	cache := func(id plan.BlockID, level Level) bool {
		_, kept := write(env, Name{Block: id}, records, 1, false, level)
		return kept
	}
	if kept := []bool{cache(block(1, 0), Memory), cache(block(1, 1), Memory), cache(block(1, 2), Memory), cache(block(1, 3), Memory)}; !slices.Equal(kept, []bool{true, true, true, false}) {
		t.Fatalf("kept %v", kept)
	}
	env.Cached(block(1, 0))
	cache(block(2, 0), MemoryAndDisk)
	if evicted := env.Store.Evicted(); !slices.Equal(evicted, []plan.BlockID{block(1, 1)}) {
		t.Errorf("evicted %v", evicted)
	}
	if err := env.Store.SpillAll(); err != nil {
		t.Fatal(err)
	}
	if readers, _, _ := env.Cached(block(2, 0)); readers == nil || !slices.Equal(readAll(readers[0], 0), records) {
		t.Error("a partition that may be on disk was lost")
	}
}

func TestABrokenScratchDirectoryIsPassedOver(t *testing.T) {
	env := newEnv(t, 1<<20, 0)
	env.Store.dirs[0] = filepath.Join(os.DevNull, "scratch")
	for i := range 2 {
		write(env, mapName(i), []record{{0, "k", "v"}}, 1, false, Disk)
	}
	env.Store.dirs = env.Store.dirs[:1]
	if err := catch(func() { write(env, mapName(2), nil, 1, false, Disk) }); err == nil || !strings.Contains(err.Error(), os.DevNull) {
		t.Errorf("with no directory left: got %v", err)
	}
}

func FuzzReceive(f *testing.F) {
	there := newEnv(f, 1<<20, 1<<20)
	want := []record{{0, "key", "value"}}
	write(there, mapName(0), want, 1, false, MemoryAndDisk)
	var good bytes.Buffer
	if err := there.Store.Serve(&good, Request{Stage: 1, Attempts: []plan.AttemptID{mapName(0).Attempt}}); err != nil {
		f.Fatal(err)
	}
	f.Add(good.Bytes())
	f.Fuzz(func(t *testing.T, stream []byte) {
		fetch := fetch{env: there, segments: make([]segment, 1), room: 1 << 20}
		if fetch.receive(bytes.NewReader(stream), 0) == nil && fetch.segments[0].frames != nil {
			if got := readAll(NewReader(fetch.segments[0].frames), 0); !slices.Equal(got, want) {
				t.Errorf("accepted %v", got)
			}
		}
	})
}
