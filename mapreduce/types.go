package mapreduce

// A Pair is a key with a value.
type Pair[K, V any] struct {
	Key   K
	Value V
}

// NewPair returns a Pair without its type arguments being spelled out.
func NewPair[K, V any](key K, value V) Pair[K, V] { return Pair[K, V]{key, value} }

// Desc is a key, or a field of one, that sorts in descending order.
type Desc[T any] struct {
	Value T
}

// NewDesc returns a Desc without its type argument being spelled out.
func NewDesc[T any](value T) Desc[T] { return Desc[T]{value} }

// Descending marks the type for the key encoder.
func (Desc[T]) Descending() {}
