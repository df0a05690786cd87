package flow

import (
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/millrace-project/millrace/internal/shuffle"
)

// A Partitioning assigns keys to partitions by their encoded bytes.
type Partitioning struct {
	Scheme     Scheme
	Partitions int
	// Bounds, in a Range scheme, has the first key of each partition after the first.
	Bounds []string
	// Function is the func(K, int) int of a dataset's Custom scheme, and Identity tells one from another.
	Function any
	Identity int64
}

// A Scheme is a way to partition.
type Scheme uint8

// The schemes.
const (
	Hash Scheme = iota
	// HadoopHash is Hadoop's HashPartitioner for Text keys.
	HadoopHash
	Range
	// Custom leaves the choice to a function of the decoded key.
	Custom
)

// Equal reports whether p and q are known to put every key in the same partition.
func (p *Partitioning) Equal(q *Partitioning) bool {
	return p != nil && q != nil && p.Scheme == q.Scheme && p.Partitions == q.Partitions &&
		p.Identity == q.Identity && slices.Equal(p.Bounds, q.Bounds)
}

// Router returns the function from encoded key to partition, for any scheme but Custom.
func (p *Partitioning) Router() func(key string) int {
	n := p.Partitions
	switch {
	case n == 1:
		return func(string) int { return 0 }
	case p.Scheme == HadoopHash:
		return func(key string) int { return int(uint32(hadoopHash(key)) & 0x7fffffff % uint32(n)) }
	case p.Scheme == Range:
		return rangeRouter(p.Bounds)
	default:
		return func(key string) int {
			partition, _ := bits.Mul64(xxh3.HashString(key), uint64(n))
			return int(partition)
		}
	}
}

// hadoopHash is Text.hashCode: h = 31·h + b over signed bytes, from 1. It takes four bytes
// a step, so that the multiplications do not wait for one another.
func hadoopHash(key string) int32 {
	h := int32(1)
	for ; len(key) >= 4; key = key[4:] {
		h = h*(31*31*31*31) + int32(int8(key[0]))*(31*31*31) + int32(int8(key[1]))*(31*31) + int32(int8(key[2]))*31 + int32(int8(key[3]))
	}
	for i := range len(key) {
		h = 31*h + int32(int8(key[i]))
	}
	return h
}

// rangeRouter counts the bounds that a key has reached. It searches their prefixes without
// branching, and compares whole keys only among those that share the key's.
func rangeRouter(bounds []string) func(string) int {
	prefixes := make([]uint64, 1<<bits.Len(uint(len(bounds))))
	for i := range prefixes {
		if prefixes[i] = ^uint64(0); i < len(bounds) {
			prefixes[i] = shuffle.KeyPrefix([]byte(bounds[i]))
		}
	}
	return func(key string) int {
		prefix, below := shuffle.KeyPrefix([]byte(key)), 0
		for step := len(prefixes) / 2; step > 0; step /= 2 {
			_, less := bits.Sub64(prefixes[below+step-1], prefix, 0)
			below += step & -int(less)
		}
		if prefixes[below] != prefix {
			return below
		}
		more, found := slices.BinarySearch(bounds[below:], key)
		if found {
			more++
		}
		return below + more
	}
}
