package events

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/compress"
	"github.com/millrace-project/millrace/internal/memory"
	"github.com/millrace-project/millrace/internal/plan"
)

// A Finding is a reason why a program is slower than it need be. Each kind has a floor
// below which it stays silent, since advice that saves nothing teaches people to ignore it.
type Finding struct {
	// Kind is skew, straggler, spill, unsplittable, recomputed or cache-full.
	Kind string
	// Stage is where it shows most.
	Stage        plan.StageID
	Problem      string
	Remedy       string
	significance float64 // among findings of its kind
}

// Findings returns the worst case of each kind.
func (p *Program) Findings() []Finding {
	findings := []Finding{}
	for _, find := range []func(*stage) (Finding, bool){p.findSkew, p.findUnsplittable, p.findSpill, p.findFullCache} {
		var all []Finding
		for _, s := range p.stages {
			if f, found := find(s); found {
				f.Stage = s.ID
				all = append(all, f)
			}
		}
		findings = appendWorst(findings, all)
	}
	return appendWorst(appendWorst(findings, p.findStragglers()), p.findRecomputed())
}

func appendWorst(findings, candidates []Finding) []Finding {
	if len(candidates) == 0 {
		return findings
	}
	return append(findings, slices.MaxFunc(candidates, func(a, b Finding) int { return cmp.Compare(a.significance, b.significance) }))
}

func (s *stage) title() string { return fmt.Sprintf("stage %d (%s)", s.ID, s.Name) }

// findSkew looks for a key that is most of a task that has twice the others' records.
func (p *Program) findSkew(s *stage) (Finding, bool) {
	if s.Tasks < 2 || s.done < s.Tasks || !slices.ContainsFunc(s.attempts, func(a *attempt) bool { return a.HotKey.Records >= 1000 }) {
		return Finding{}, false
	}
	var hot plan.HotKey
	var took time.Duration
	var total int64
	for _, a := range s.winners() {
		if total += a.HotKey.Among; a.HotKey.Records > hot.Records {
			hot, took = a.HotKey, a.took(a.ended)
		}
	}
	othersMean := (total - hot.Among) / int64(s.Tasks-1)
	if 2*hot.Records < hot.Among || hot.Among < 2*othersMean || hot.Records < 50_000 && took < time.Second || total == 0 {
		return Finding{}, false
	}
	return Finding{
		Kind: "skew", significance: float64(hot.Records),
		Problem: fmt.Sprintf("The data is skewed: key %q has %.0f%% of the %s records in %s, and one task must take them all.",
			hot.Key, 100*float64(hot.Records)/float64(total), humanize.Comma(total), s.title()),
		Remedy: "Combine its values before the shuffle, filter it out, or split it by adding a suffix.",
	}, true
}

var wholeFile = regexp.MustCompile(`(?s)^(.*):0\+(\d+)( and \d+ more)?$`)

// findUnsplittable looks for a file that one task read while most slots had nothing to do.
func (p *Program) findUnsplittable(s *stage) (Finding, bool) {
	if s.Size < 1<<20 || len(s.attempts) == 0 || p.start.Capacity.Slots < 2 {
		return Finding{}, false
	}
	a := slices.MaxFunc(s.attempts, func(a, b *attempt) int { return cmp.Compare(a.Size, b.Size) })
	match := wholeFile.FindStringSubmatch(a.Input)
	if match == nil {
		return Finding{}, false
	}
	size, _ := strconv.ParseInt(match[2], 10, 64)
	_, compressed := compress.ForFile(match[1])
	took := a.took(p.now())
	// A plain file this large is cut finer whenever slots would be idle, unless its format forbids it.
	matters := compressed && (size >= 8<<20 || took >= time.Second) || size >= 64<<20
	if !matters || 2*size*int64(p.start.Capacity.Slots) < 3*s.Size || a.state != plan.Succeeded && a.state != plan.Running || s.column(plan.CacheHits)(a) > 0 {
		return Finding{}, false
	}
	if !compressed && (len(s.attempts) < s.Tasks || slices.ContainsFunc(s.attempts, func(b *attempt) bool {
		return b.Index != a.Index && strings.HasPrefix(b.Input, match[1]+":")
	}) || a.state == plan.Succeeded && s.column(plan.BytesRead)(a) < size/2) {
		return Finding{}, false // It is only the first block of the file, or a look at its start.
	}
	f := Finding{
		Kind: "unsplittable", significance: float64(size),
		Problem: fmt.Sprintf("%s (%s) cannot be split, so one task spends %s on it while other slots stand idle.",
			strings.TrimPrefix(match[1], "file://"), humanize.IBytes(uint64(size)), FormatSeconds(took.Seconds())),
		Remedy: "Store it as several files.",
	}
	if compressed {
		f.Remedy = fmt.Sprintf("Store it uncompressed, or as several %s files.", path.Ext(match[1]))
	}
	return f, true
}

// findSpill works out the memory that would hold the largest task's records.
func (p *Program) findSpill(s *stage) (Finding, bool) {
	if _, counted := s.counters.index[plan.SpilledBytes]; !counted {
		return Finding{}, false
	}
	total := s.figures().Counters[plan.SpilledBytes]
	if total < 1<<20 {
		return Finding{}, false
	}
	const sortEntry = 32 // bytes for each record in a sort buffer
	spilledBytes, spilledRecords, expansion := s.column(plan.SpilledBytes), s.column(plan.SpilledRecords), int64(1)
	if compressed, _ := strconv.ParseBool(p.start.Settings[conf.CompressShuffle.Key]); compressed {
		expansion = 4
	}
	var most int64
	hosts := map[string]bool{}
	for _, a := range s.attempts {
		most = max(most, expansion*spilledBytes(a)+sortEntry*spilledRecords(a))
	}
	for _, other := range p.stages {
		for _, a := range other.attempts {
			hosts[a.Host] = true
		}
	}
	needed := (most + memory.PerOperator(p.start.Capacity.MemoryPerSlot)) * 5 / 4
	perSlot := max(p.start.Capacity.MemoryPerSlot, 1<<20)
	for perSlot < 1<<40 && memory.PerOperator(perSlot) < needed {
		perSlot += perSlot / 8
	}
	f := Finding{
		Kind: "spill", significance: float64(most),
		Problem: fmt.Sprintf("The tasks of %s outgrew their memory, and spilled %s to disk.", s.title(), humanize.IBytes(uint64(total))),
		Remedy:  fmt.Sprintf("No memory setting would hold such a task: make the tasks smaller, with more partitions (%s) or smaller splits.", conf.Reducers.Key),
	}
	if memory.PerOperator(perSlot) >= needed {
		slots := (p.start.Capacity.Slots + len(hosts) - 1) / len(hosts)
		f.Remedy = fmt.Sprintf("Run with -D %s=%s to avoid it, or make the tasks smaller.", conf.ExecutorMemory.Key, sizeSetting(perSlot*int64(slots)))
	}
	return f, true
}

// sizeSetting rounds up to a value that people would write.
func sizeSetting(size int64) string {
	if size > 1<<30 {
		return fmt.Sprintf("%dg", (size-1)>>30+1)
	}
	return fmt.Sprintf("%dm", ((size-1)>>25+1)<<5)
}

func (p *Program) findFullCache(s *stage) (Finding, bool) {
	if _, counted := s.counters.index[plan.CacheMisses]; !counted {
		return Finding{}, false
	}
	var count, size int64
	var dataset plan.DatasetID
	for _, a := range s.winners() {
		for _, block := range a.Cached {
			if !block.Stored {
				count, size, dataset = count+1, size+block.Size, block.ID.Dataset
			}
		}
	}
	i := slices.IndexFunc(s.Operators, func(o plan.Operator) bool { return o.Dataset == dataset })
	if i < 0 {
		return Finding{}, false
	}
	return Finding{
		Kind: "cache-full", significance: float64(size),
		Problem: fmt.Sprintf("%d partitions of %s did not fit in the cache, and are computed again whenever they are used.", count, s.Operators[i].Name),
		Remedy:  fmt.Sprintf("Raise %s, or persist the dataset to disk as well.", conf.ExecutorMemory.Key),
	}, true
}

// findRecomputed looks for a dataset that three or more stages computed in full. Two are
// left alone, because a sort samples its input first.
func (p *Program) findRecomputed() (findings []Finding) {
	type use struct {
		name   string
		depth  int
		stages []*stage
	}
	uses := map[plan.DatasetID]*use{}
	for _, s := range p.stages {
		// What precedes a cached dataset runs only if the cache lacks it.
		for i := len(s.Operators) - 1; i >= 0 && !s.Operators[i].Cached && s.state == plan.Succeeded; i-- {
			o := s.Operators[i]
			if i == 0 && s.Size == 0 {
				continue // It only fetches a shuffle's output, or counts.
			} else if uses[o.Dataset] == nil {
				uses[o.Dataset] = &use{name: o.Name, depth: i}
			}
			uses[o.Dataset].stages = append(uses[o.Dataset].stages, s)
		}
	}
	for id, u := range uses {
		if len(u.stages) < 3 {
			continue
		}
		most := slices.MaxFunc(u.stages, func(a, b *stage) int { return a.Tasks - b.Tasks }).Tasks
		full := slices.DeleteFunc(u.stages, func(s *stage) bool { return s.Tasks < most })
		slices.SortFunc(full, func(a, b *stage) int { return cmp.Compare(a.figures().TaskSeconds, b.figures().TaskSeconds) })
		// The dataset cannot have cost more than a typical stage that computed it.
		wasted := full[(len(full)-1)/2].figures().TaskSeconds * float64(len(full)-1)
		if len(full) >= 3 && wasted >= 0.25 {
			findings = append(findings, Finding{
				// Of datasets that are computed together, the last is the one to cache.
				Kind: "recomputed", Stage: full[0].ID, significance: wasted + float64(u.depth)*1e-6 + float64(id)*1e-12,
				Problem: fmt.Sprintf("The dataset from %s was computed %d times, and the repeats took up to %s of task time.", u.name, len(full), FormatSeconds(wasted)),
				Remedy:  "Call Cache on that dataset.",
			})
		}
	}
	return findings
}

// FormatSeconds writes a time with the precision that people care about.
func FormatSeconds(seconds float64) string {
	switch {
	case seconds < 1:
		return fmt.Sprintf("%.0f ms", 1000*seconds)
	case seconds < 100:
		return fmt.Sprintf("%.1f s", seconds)
	}
	return (time.Duration(seconds) * time.Second).String()
}
