package memory

// Grow is slices.Grow for an arena that is read at random. It doubles, and gets its room from [Make].
func Grow[B ~[]byte](arena B, n int) B {
	if n > cap(arena)-len(arena) {
		return append(Make[byte](max(2*cap(arena), len(arena)+n))[:0], arena...)
	}
	return arena
}
