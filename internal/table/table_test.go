package table

import (
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
)

// randomKeys are of every length around the inline limit, and many differ only in zero bytes.
func randomKeys(random *rand.Rand, n int) []string {
	keys := make([]string, n)
	for i := range keys {
		key := make([]byte, random.IntN(2*inlineMax))
		for j := max(len(key)-6, 0); j < len(key); j++ {
			key[j] = "\x00\x01a\xff"[random.IntN(4)]
		}
		keys[i] = string(key)
	}
	return append(keys, strings.Repeat("x", 2<<20), "", strings.Repeat("x", 2<<20))
}

func TestFoldAndMatchAgreeWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	table, want := New[int](7), map[string]int{}
	// Not commutative, so that the order of the items is checked too.
	add := func(sum, item int) int { return 31*sum + item }
	var batch *Batch[int, int]
	fold := func() { batch.Fold(func(item int) int { return item }, add) }
	batch = NewBatch[int](table, fold)
	queue := batch.Adder()
	for i, key := range randomKeys(random, 50_000) {
		queue(key, i)
		want[key] = add(want[key], i)
	}
	fold()
	got := map[string]int{}
	for key, sum := range table.All() {
		got[string(key)] = *sum
	}
	if !maps.Equal(got, want) || table.Len() != len(want) {
		t.Fatalf("the table has %d keys and the map %d, or their sums differ", table.Len(), len(want))
	}

	var lookups *Batch[string, int]
	matches := 0
	match := func() {
		lookups.Match(func([]*int) {}, func(key *string, sum *int) {
			matches++
			if expected, ok := want[*key]; ok != (sum != nil) || ok && *sum != expected {
				t.Fatalf("key %q: wrong match", *key)
			}
		})
	}
	lookups = NewBatch[string](table, match)
	keys, look := randomKeys(random, 5000), lookups.Adder()
	for _, key := range keys {
		look(key, key)
	}
	if match(); matches != len(keys) {
		t.Errorf("%d of %d keys were looked up", matches, len(keys))
	}
}

func TestPackIgnoresNeighboursAtEveryAlignment(t *testing.T) {
	const key = "abcdefghijklmno"
	memory := make([]byte, 3*4096)
	for n := range inlineMax + 1 {
		wantA, wantB := pack(readable(key[:n]), n)
		for at := range 2 * 4096 {
			copy(memory[at:], key[:n]+"\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff")
			if a, b := pack(readable(View(memory[at:at+n])), n); a != wantA || b != wantB {
				t.Fatalf("length %d at offset %d packs differently", n, at)
			}
		}
	}
}
