package flow

import (
	"encoding/binary"
	"errors"

	"github.com/millrace-project/millrace/internal/codec"
	"github.com/millrace-project/millrace/internal/shuffle"
)

// A Group is all the values of one key, encoded, in memory or on disk. It never changes.
type Group struct {
	n     int
	data  []byte
	spool *shuffle.Spool
}

// Group consumes the current key's values.
func (g *Groups[K]) Group() Group {
	if cap(g.slab) < 256 {
		g.slab = make([]byte, 0, 32<<10)
	}
	first := g.Records
	fill := func(data []byte, limit int64) []byte {
		for g.More() && int64(len(data)) < limit {
			data = append(data, g.NextValue()...)
		}
		return data
	}
	env := g.task.Env()
	data := fill(g.slab, env.Limit/8)
	if !g.More() {
		g.slab = data[len(data):]
		return Group{n: int(g.Records - first), data: data[:len(data):len(data)]}
	}
	const piece = 128 << 10
	var buffer []byte
	spool := shuffle.NewSpool(env, func() (frame []byte) {
		if frame, data = data, nil; frame == nil && g.More() {
			buffer = fill(buffer[:0], piece)
			frame = buffer
		}
		return frame
	})
	return Group{n: int(g.Records - first), spool: spool}
}

// Len returns the number of values.
func (g Group) Len() int { return g.n }

// Size returns the bytes that it holds in memory.
func (g Group) Size() int { return len(g.data) }

// WalkGroup decodes each value afresh, until yield returns false.
func WalkGroup[V any](g Group, decode func(*codec.Decoder) V, decoder *codec.Decoder, yield func(V) bool) {
	var frames shuffle.Frames
	if g.spool != nil {
		frames = g.spool.Frames()
	}
	data := g.data
	for range g.n {
		if len(data) == 0 && frames != nil {
			data = frames()
		}
		decoder.Data = data
		value := decode(decoder)
		if data = decoder.Data; !yield(value) {
			return
		}
	}
}

// Append encodes the Group as a record.
func (g Group) Append(dst []byte) []byte {
	dst = append(binary.AppendUvarint(dst, uint64(g.n)), g.data...)
	if g.spool != nil {
		frames := g.spool.Frames()
		for frame := frames(); frame != nil; frame = frames() {
			dst = append(dst, frame...)
		}
	}
	return dst
}

// ParseGroup is the inverse of Append. The Group points into data.
func ParseGroup(data []byte) (Group, error) {
	n, width := binary.Uvarint(data)
	if width <= 0 {
		return Group{}, errors.New("a group's encoding is damaged")
	}
	return Group{n: int(n), data: data[width:]}, nil
}
