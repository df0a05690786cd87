package flow

import (
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/internal/executor"
)

// A sample is some keys of one partition, and the number of records that they stand for.
type sample struct {
	Keys    []string
	Records int64
}

// sampler draws a seeded reservoir sample of keys.
type sampler[K, V any] struct {
	input Emitter[K, V]
	keep  int
	// read, if positive, is the number of records after which to stop.
	read int64
}

// sampledKeyLength bounds a sample's size. A prefix of a key is as good a bound as the key.
const sampledKeyLength = 256

func (s sampler[K, V]) Drain(t *Task, partition int) []byte {
	var out sample
	random := rand.New(rand.NewPCG(uint64(partition), 0))
	encode := KeyEncoder[K]()
	executor.Until(func(enough func()) {
		s.input.Emit(t, partition, func(key K, _ V) {
			at := out.Records
			if out.Records++; at >= int64(s.keep) {
				at = random.Int64N(out.Records)
			} else {
				out.Keys = append(out.Keys, "")
			}
			if at < int64(s.keep) {
				encoded := encode(key)
				out.Keys[at] = strings.Clone(encoded[:min(len(encoded), sampledKeyLength)])
			}
			if s.read > 0 && out.Records >= s.read {
				enough()
			}
		})
	})
	return Encode(out)
}

// SampleRanges samples the keys in some partitions of over, and returns a Partitioning into
// n ranges of about equal size. If read is positive, it reads only that many records of each.
func SampleRanges[K, V any](d *Driver, name string, over *Node, partitions []int, input Emitter[K, V], n int, read int64) (*Partitioning, error) {
	ranges := &Partitioning{Scheme: Range, Partitions: n}
	if n == 1 || len(partitions) == 0 {
		return ranges, nil
	}
	keep := min(max(300*n, 10_000), 1_000_000)/len(partitions) + 20
	result, err := d.Run(Action{Name: name, Node: over, Partitions: partitions, Sink: sampler[K, V]{input, keep, read}, Rehearsal: true})
	if err != nil {
		return nil, err
	}
	type weighted struct {
		key    string
		weight float64
	}
	var keys []weighted
	var total, sum float64
	for _, value := range result.Values {
		s := Decode[sample](value)
		total += float64(s.Records)
		for _, key := range s.Keys {
			keys = append(keys, weighted{key, float64(s.Records) / float64(len(s.Keys))})
		}
	}
	slices.SortStableFunc(keys, func(a, b weighted) int { return strings.Compare(a.key, b.key) })
	for i, k := range keys {
		if next := len(ranges.Bounds) + 1; next < n && sum >= total*float64(next)/float64(n) && k.key != keys[max(i-1, 0)].key {
			ranges.Bounds = append(ranges.Bounds, k.key)
		}
		sum += k.weight
	}
	return ranges, nil
}
