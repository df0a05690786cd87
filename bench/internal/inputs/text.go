package inputs

import (
	"bufio"
	"math/rand/v2"
	"strconv"
	"unicode/utf8"
)

// A vocabulary is a million words with a Zipf distribution. Common words are shorter.
type vocabulary struct {
	words [][]byte
	ranks *rand.Zipf
}

// An alphabet is a run of code points.
type alphabet struct {
	first   rune
	letters int
}

// newVocabulary spells its words in each of the alphabets in turn.
func newVocabulary(g generator, alphabets ...alphabet) vocabulary {
	words := make([][]byte, 1_000_000)
	for rank := range words {
		a := alphabets[rank%len(alphabets)]
		for range 1 + len(strconv.Itoa(rank)) + g.IntN(5) {
			words[rank] = utf8.AppendRune(words[rank], a.first+rune(g.IntN(a.letters)))
		}
	}
	return vocabulary{words, rand.NewZipf(g.Rand, 1.1, 2.7, uint64(len(words)-1))}
}

func latin(g generator) vocabulary { return newVocabulary(g, alphabet{'a', 26}) }

// line writes a line of count words, and returns its size.
func (v vocabulary) line(w *bufio.Writer, count int) (size int) {
	for left := count - 1; left >= 0; left-- {
		word := v.words[v.ranks.Uint64()]
		_, _ = w.Write(word)
		if left > 0 {
			_ = w.WriteByte(' ')
		}
		size += len(word) + 1
	}
	_ = w.WriteByte('\n')
	return size
}

// prose writes lines of 5 to 24 words, until it has written size bytes.
func (v vocabulary) prose(w *bufio.Writer, g generator, size int) {
	for size > 0 {
		size -= v.line(w, 5+g.IntN(20))
	}
}

func latinText(w *bufio.Writer, g generator) { latin(g).prose(w, g, g.n) }

// megabyte is the same at any scale.
func megabyte(w *bufio.Writer, g generator) { latin(g).prose(w, g, 1e6) }

// worldText is prose in Cyrillic, Greek, Devanagari and Chinese characters.
func worldText(w *bufio.Writer, g generator) {
	newVocabulary(g, alphabet{'а', 32}, alphabet{'α', 25}, alphabet{'क', 37}, alphabet{'一', 3000}).prose(w, g, g.n)
}

// documents is "number TAB words", in no order of number.
func documents(w *bufio.Writer, g generator) {
	words := latin(g)
	for _, number := range g.Perm(g.n) {
		_, _ = w.WriteString(strconv.Itoa(number) + "\t")
		words.line(w, 20+g.IntN(80))
	}
}
