//go:build !linux

package memory

// Make is make([]T, n) for an array that is read at random.
func Make[T any](n int) []T { return make([]T, n) }
