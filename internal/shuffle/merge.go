package shuffle

import (
	"bytes"
	"math"
	"math/bits"
)

// A Reader walks records. The bytes that it returns are never changed.
type Reader struct {
	cursors []cursor
	// tree is a tournament over the cursors. tree[0] is the winner, and each other node
	// holds the loser of its match.
	tree []contender
}

type cursor struct {
	frames Frames
	// The current record's key is frame[keyStart:keyEnd], and its value runs on to end.
	frame                 []byte
	keyStart, keyEnd, end int
}

// A contender carries its key's prefix, so that most matches look no further.
type contender struct {
	prefix uint64
	cursor uint64
}

// NewReader returns a Reader of the records in frames.
func NewReader(frames Frames) *Reader { return &Reader{cursors: []cursor{{frames: frames}}} }

func (c *cursor) advance() bool {
	at := c.end
	if at == len(c.frame) {
		if c.frame, at = c.frames(), 0; c.frame == nil {
			c.frames, c.end = func() []byte { return nil }, 0
			return false
		}
	}
	keyStart, keyEnd, end := bounds(c.frame[at:])
	c.keyStart, c.keyEnd, c.end = at+keyStart, at+keyEnd, at+end
	return true
}

func (c *cursor) key() []byte { return c.frame[c.keyStart:c.keyEnd] }

// Next returns the next record.
func (r *Reader) Next() (key, value []byte, ok bool) {
	c := &r.cursors[0]
	if len(r.cursors) == 1 {
		c.advance()
	} else if r.tree == nil {
		r.tree = make([]contender, len(r.cursors))
		r.tree[0] = r.play(1)
		c = &r.cursors[r.tree[0].cursor]
	} else {
		c = &r.cursors[r.replay()]
	}
	if c.frame == nil {
		return nil, nil, false
	}
	return c.key(), c.frame[c.keyEnd:c.end], true
}

func (r *Reader) enter(i uint64) contender {
	if c := &r.cursors[i]; c.advance() {
		return contender{KeyPrefix(c.key()), i}
	}
	return contender{math.MaxUint64, i}
}

// play fills the subtree at node, and returns its winner.
func (r *Reader) play(node int) contender {
	if node >= len(r.cursors) {
		return r.enter(uint64(node - len(r.cursors)))
	}
	winner, loser := r.play(2*node), r.play(2*node+1)
	if loser.prefix < winner.prefix || loser.prefix == winner.prefix && r.before(loser.cursor, winner.cursor) {
		winner, loser = loser, winner
	}
	r.tree[node] = loser
	return winner
}

// replay advances the last winner, and returns the next.
func (r *Reader) replay() uint64 {
	tree := r.tree
	winner := r.enter(tree[0].cursor)
	for node := (int(winner.cursor) + len(tree)) / 2; node > 0; node /= 2 {
		other := &tree[node]
		// The outcome is a coin toss, so it selects by mask instead of by branch.
		_, wins := bits.Sub64(other.prefix, winner.prefix, 0)
		if other.prefix == winner.prefix && r.before(other.cursor, winner.cursor) {
			wins = 1
		}
		prefix, index := (other.prefix^winner.prefix)&-wins, (other.cursor^winner.cursor)&-wins
		other.prefix, other.cursor = other.prefix^prefix, other.cursor^index
		winner.prefix, winner.cursor = winner.prefix^prefix, winner.cursor^index
	}
	tree[0] = winner
	return winner.cursor
}

// before orders two cursors by key, and equal keys by source, which keeps the merge stable.
func (r *Reader) before(i, j uint64) bool {
	a, b := &r.cursors[i], &r.cursors[j]
	if a.frame == nil || b.frame == nil {
		return a.frame != nil
	}
	order := bytes.Compare(a.key(), b.key())
	return order < 0 || order == 0 && i < j
}

// Frames returns the records in frames, in place of any call of Next.
func (r *Reader) Frames() Frames {
	if len(r.cursors) == 1 {
		return r.cursors[0].frames
	}
	var b bucket
	return func() []byte {
		for len(b.full) == 0 {
			key, value, ok := r.Next()
			if !ok {
				b.seal()
				break
			}
			if n := recordOverhead + len(key) + len(value); n > cap(b.tail)-len(b.tail) {
				b.grow(n)
			}
			b.tail = appendRecord(b.tail, key, value)
		}
		if len(b.full) == 0 {
			return nil
		}
		frame := b.full[0]
		b.full = b.full[1:]
		return frame
	}
}

// A segment is a source of frames.
type segment struct {
	frames Frames
	// resident segments are in memory already, so any number can be merged at once.
	resident bool
}

// merge returns the records of sorted segments in order, with ties in the segments' order.
// If there are too many to hold a frame of each, it first merges neighbours through disk.
// It then also returns the file that the Reader reads.
func (e *Env) merge(segments []segment) (*Reader, *spillFile) {
	fanIn := int(min(max(e.Limit/(2*frameSize), 2), 128))
	var previous *spillFile
	for len(segments) > 0 {
		groups := groupSegments(segments, fanIn)
		if len(groups) == 1 {
			break
		}
		file := e.newSpillFile()
		segments = make([]segment, len(groups))
		for i, group := range groups {
			segments[i] = segment{frames: file.read(file.add(tournament(group).Frames()))}
		}
		previous.close()
		previous = file
	}
	return tournament(segments), previous
}

func groupSegments(segments []segment, fanIn int) (groups [][]segment) {
	start, streamed := 0, 0
	for i, s := range segments {
		if s.resident {
			continue
		}
		if streamed++; streamed > fanIn {
			groups, start, streamed = append(groups, segments[start:i]), i, 1
		}
	}
	return append(groups, segments[start:])
}

func tournament(segments []segment) *Reader {
	if len(segments) == 0 {
		return NewReader(framesOf(nil))
	}
	r := &Reader{cursors: make([]cursor, len(segments))}
	for i, s := range segments {
		r.cursors[i].frames = s.frames
	}
	return r
}
