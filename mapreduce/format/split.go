package format

import (
	"cmp"
	"maps"
	"slices"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/mapreduce"
)

// Work is measured in bytes of plain input.
const (
	// smallestShare is the least work that is worth a task of its own just to fill a slot.
	smallestShare = 1 << 20
	// openWork is about what can be read in the time it takes to open a file.
	openWork = 16 << 10
	// expansion is a guess at how much a compressed file grows.
	expansion = 4
)

// A piece is a block of a file, a whole file that cannot be cut, or what is left of either.
type piece struct {
	mapreduce.FileRange
	hosts     []string
	work      int64
	full      int64 // The work of a full split of this file.
	divisible bool
}

// withSlack lets a split run a tenth over, as Hadoop does, rather than leave a sliver.
func withSlack(n int64) int64 { return n + n/10 }

// planSplits divides files among tasks, keeping their order.
//
// Tasks run in waves of want. While there is a block for every slot, a split is one block,
// or as many small files as fill one. The last wave would leave slots idle, so its work is
// shared evenly instead.
func planSplits(c *conf.Conf, found []inputFile, traits Traits, unpacked bool, want int) []mapreduce.Split {
	p := planner{unpacked: unpacked}
	limits := splitLimits{conf.BlockSize.Get(c), conf.MinSplitSize.Get(c), conf.MaxSplitSize.Get(c)}
	for _, f := range found {
		if f.Size > 0 || traits.KeepEmpty || unpacked {
			p.addFile(f, limits.of(f.Info), traits)
		}
	}
	want = max(want, 1)
	var splits []mapreduce.Split
	for len(p.pieces) > 0 {
		idle := int64(want - len(splits)%want)
		share := max((p.work+idle-1)/idle, smallestShare, limits.least)
		splits = append(splits, p.take(share))
	}
	return splits
}

type splitLimits struct{ block, least, most int64 }

func (l splitLimits) of(f dfs.Info) int64 {
	size := cmp.Or(f.BlockSize, l.block)
	return max(min(size, cmp.Or(l.most, size)), l.least, 1)
}

type planner struct {
	pieces   []piece
	work     int64 // The sum over pieces.
	unpacked bool
}

func (p *planner) addFile(f inputFile, full int64, traits Traits) {
	_, compressed := codecOf(f.path, traits)
	divisible := traits.Splittable && !compressed
	for start := int64(0); ; {
		length := f.Size - start
		if divisible && length > withSlack(full) {
			length = full
		}
		work := length
		if compressed {
			work *= expansion
		}
		work = max(work, min(openWork, full))
		p.work += work
		p.pieces = append(p.pieces, piece{
			FileRange: f.part(start, length),
			hosts:     hostsOf(f.Blocks, start, start+length), work: work, full: full, divisible: divisible,
		})
		if start += length; start == f.Size {
			return
		}
	}
}

// take makes the next split, of about share work or one block, whichever is less.
func (p *planner) take(share int64) mapreduce.Split {
	var split mapreduce.Split
	held := holdings{}
	full := p.pieces[0].full
	evening := share < full
	for room := min(share, full); len(p.pieces) > 0 && room > 0; {
		next := p.pieces[0]
		first := len(split.Files) == 0
		if !first && !p.mayJoin(split, held, next) {
			break
		}
		fits := next.work <= room+min(share, full)/10
		if !fits && evening && next.divisible && (first || next.hosts == nil) && next.Length > room {
			if next.hosts != nil { // A block's parts cannot be topped up from the next, so they are made equal.
				room = next.Length / max((next.Length+room/2)/room, 1)
			}
			next = p.cut(room)
		} else if fits || first || evening && next.work < 2*room {
			p.pieces = p.pieces[1:]
		} else {
			break
		}
		p.work, room = p.work-next.work, room-next.work
		held.add(next.hosts, next.Length)
		split.Size += next.Length
		if last := len(split.Files) - 1; last >= 0 && continues(split.Files[last], next.FileRange) {
			split.Files[last].Length += next.Length
		} else {
			split.Files = append(split.Files, next.FileRange)
		}
	}
	split.Hosts = held.best()
	return split
}

// mayJoin keeps a split from reaching for more than a little data on other hosts.
func (p *planner) mayJoin(split mapreduce.Split, held holdings, next piece) bool {
	if p.unpacked && !continues(split.Files[len(split.Files)-1], next.FileRange) {
		return false
	}
	return next.hosts == nil || next.work <= next.full/32 ||
		slices.ContainsFunc(next.hosts, func(host string) bool { return held[host] == split.Size })
}

func continues(a, b mapreduce.FileRange) bool {
	return a.Path == b.Path && b.Start > 0 && a.Start+a.Length == b.Start
}

// cut removes the first length bytes of the next piece, and returns them.
func (p *planner) cut(length int64) piece {
	rest := &p.pieces[0]
	head := *rest
	if length >= rest.Length {
		p.pieces = p.pieces[1:]
		return head
	}
	head.Length, head.work = length, length
	rest.Start, rest.Length, rest.work = rest.Start+length, rest.Length-length, rest.work-length
	return head
}

// holdings count the bytes that each host has of something.
type holdings map[string]int64

func (h holdings) add(hosts []string, bytes int64) {
	for _, host := range hosts {
		h[host] += bytes
	}
}

// best returns the hosts that hold over half as much as the one that holds most, that one first.
func (h holdings) best() []string {
	hosts := slices.SortedFunc(maps.Keys(h), func(a, b string) int { return cmp.Or(cmp.Compare(h[b], h[a]), cmp.Compare(a, b)) })
	for len(hosts) > 1 && 2*h[hosts[len(hosts)-1]] <= h[hosts[0]] {
		hosts = hosts[:len(hosts)-1]
	}
	return hosts
}

func hostsOf(blocks []dfs.Block, start, end int64) []string {
	if len(blocks) == 0 {
		return nil
	}
	held := holdings{}
	first, _ := slices.BinarySearchFunc(blocks, start+1, func(b dfs.Block, at int64) int { return cmp.Compare(b.Offset+b.Length, at) })
	for _, b := range blocks[first:] {
		if b.Offset >= end {
			break
		}
		held.add(b.Hosts, min(end, b.Offset+b.Length)-max(start, b.Offset))
	}
	return held.best()
}

// part returns a range of the file, pinned to the version that was listed.
func (f inputFile) part(start, length int64) mapreduce.FileRange {
	return mapreduce.FileRange{Path: f.path, Start: start, Length: length, FileSize: f.Size, ModTime: f.ModTime, ETag: f.ETag}
}
