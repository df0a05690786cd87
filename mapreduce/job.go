package mapreduce

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/driver"
	"github.com/millrace-project/millrace/internal/flow"
)

// A Job maps its inputs to keys K and values V, sorts those by key, and reduces each key's
// values to results O. It is a description: its methods return changed copies, and nothing
// runs until it is saved or collected.
type Job[K, V, O any] struct {
	site       string
	inputs     []Mapped[K, V]
	mapSide    mapSide[K, V]
	reduceSide reduceSide[K, V, O]
	reducers   int
	totalOrder bool
	err        error
}

// NewJob returns a job with one input. The reducer is called once for each key, in key order
// within a partition. The values stream from the merge, so they can be walked only once, and
// may be more than fit in memory. They come in the order of the input.
func NewJob[I, K, V, O any](
	in Input[I],
	mapper func(t *Task, record I, emit func(K, V)) error,
	reducer func(t *Task, key K, values iter.Seq[V], emit func(O)) error,
) Job[K, V, O] {
	return Reduce(reducer, Map(in, mapper))
}

// Reduce returns a job whose inputs each have their own mapper.
func Reduce[K, V, O any](reducer func(t *Task, key K, values iter.Seq[V], emit func(O)) error, inputs ...Mapped[K, V]) Job[K, V, O] {
	return Job[K, V, O]{site: flow.At(""), inputs: slices.Clone(inputs), reduceSide: reduceSide[K, V, O]{each: reducer}}
}

// ReducePartition is [Reduce] for a reducer that is called once for each partition, with its keys.
func ReducePartition[K, V, O any](reducer func(t *Task, groups iter.Seq2[K, iter.Seq[V]], emit func(O)) error, inputs ...Mapped[K, V]) Job[K, V, O] {
	return Job[K, V, O]{site: flow.At(""), inputs: slices.Clone(inputs), reduceSide: reduceSide[K, V, O]{all: reducer}}
}

// Sort returns a job with Hadoop's identity reducer: its results are the mappers' pairs, in key order.
func Sort[K, V any](inputs ...Mapped[K, V]) Job[K, V, Pair[K, V]] {
	return Job[K, V, Pair[K, V]]{site: flow.At(""), inputs: slices.Clone(inputs), reduceSide: reduceSide[K, V, Pair[K, V]]{identity: passPairs[K, V]{}}}
}

// Combine merges values of a key before they are shuffled. combine must be associative, since
// it may be applied to any run of them. It may change and return its first argument.
func (j Job[K, V, O]) Combine(combine func(a, b V) V) Job[K, V, O] {
	j.mapSide.combine, j.mapSide.combineAll = combine, nil
	return j
}

// CombineSorted passes each map's output, sorted and grouped, through combiner before it is
// shuffled, as Hadoop does. It is more general than [Job.Combine], and slower.
func (j Job[K, V, O]) CombineSorted(combiner func(t *Task, groups iter.Seq2[K, iter.Seq[V]], emit func(K, V)) error) Job[K, V, O] {
	j.mapSide.combine, j.mapSide.combineAll = nil, combiner
	return j
}

// Reducers sets the number of partitions. By default it is mapreduce.job.reduces or, if that
// is not set, chosen from the size of the input.
func (j Job[K, V, O]) Reducers(n int) Job[K, V, O] {
	if j.reducers = n; n < 1 {
		j.err = fmt.Errorf("%d reducers: a job needs at least one, unless it is made by NewMapJob", n)
	}
	return j
}

// PartitionWith sets the function that chooses each key's partition, from 0 to partitions-1.
// By default keys are hashed: strings exactly as by Hadoop's HashPartitioner.
func (j Job[K, V, O]) PartitionWith(partition func(key K, partitions int) int) Job[K, V, O] {
	j.mapSide.partition, j.totalOrder = partition, false
	return j
}

// TotalOrder partitions by ranges of keys, so that the output files are in key order too.
// To find the ranges, the mappers first run on a sample, whose counts and files are discarded.
func (j Job[K, V, O]) TotalOrder() Job[K, V, O] {
	j.mapSide.partition, j.totalOrder = nil, true
	return j
}

// SortValues gives the reducer each key's values in order. They must be able to be keys.
// This is Hadoop's secondary sort.
func (j Job[K, V, O]) SortValues() Job[K, V, O] {
	return j.SortValuesBy(func(value V) V { return value })
}

// SortValuesBy is [Job.SortValues] in the order of by, which may return any type that can be a key.
// Values that tie keep the order of the input.
func (j Job[K, V, O]) SortValuesBy[S any](by func(V) S) Job[K, V, O] {
	j.mapSide.order, j.reduceSide.ordered = orderBy[V, S]{by}, true
	j.err = errors.Join(j.err, flow.CheckPair[S, V]())
	return j
}

// Save runs the job, and writes its results as [Results.Save] describes.
func (j Job[K, V, O]) Save(d *Driver, dest Dest, format Format[O]) (Counters, error) {
	return j.results(true).Save(d, dest, format)
}

// SaveBy runs the job, and writes its results as [Results.SaveBy] describes.
func (j Job[K, V, O]) SaveBy(d *Driver, dest Dest, dir func(O) string, format Format[O]) (Counters, error) {
	return j.results(true).SaveBy(d, dest, dir, format)
}

// Collect runs the job, and returns its results as [Results.Collect] describes.
func (j Job[K, V, O]) Collect(d *Driver) ([]O, Counters, error) { return j.Results().Collect(d) }

// Run runs the job for its side effects, as [Results.Run] describes.
func (j Job[K, V, O]) Run(d *Driver) (Counters, error) { return j.Results().Run(d) }

// Results returns the job's results, still to be computed, as for rdd.FromJob.
func (j Job[K, V, O]) Results() Results[O] { return j.results(false) }

// results is told whether the job is being saved by itself, rather than as one round of several.
func (j Job[K, V, O]) results(saved bool) Results[O] {
	var paths []string
	for _, in := range j.inputs {
		paths = append(paths, in.paths...)
	}
	return Results[O](flow.NewRecipe[O](paths, func(d *flow.Driver) (*flow.Node, error) {
		if err := errors.Join(j.err, flow.CheckPair[K, V]()); err != nil {
			return nil, fmt.Errorf("job%s: %w", j.site, err)
		}
		if j.reducers == 0 && conf.Reducers.Get(d.Conf()) == 0 {
			return nil, fmt.Errorf("job%s has a reducer, so %s cannot be 0", j.site, conf.Reducers.Key)
		}
		maps, input, err := j.maps(d, d.Slots(), false)
		if err != nil {
			return nil, err
		}
		mapSide, reduceSide := j.mapSide, j.reduceSide
		mapSide.input = input
		if mapSide.partitioning, err = j.partitioning(d, maps.Size); err != nil {
			return nil, err
		}
		shuffle := d.NewShuffle(maps, mapSide.partitioning.Partitions, mapSide)
		// In local mode nothing outlives the executor, so disk would buy nothing.
		shuffle.Durable = saved && !driver.IsLocal(d.Conf())
		shuffle.MayWriteFiles = saved
		reduceSide.stage = shuffle.ID()
		return d.Add(&flow.Node{Name: "reduce" + j.site, Partitions: shuffle.Reducers, Op: reduceSide, Shuffles: []*flow.Shuffle{shuffle}, Size: maps.Size}), nil
	}))
}

// maps adds the inputs to the graph, as one dataset.
func (j Job[K, V, O]) maps(d *flow.Driver, want int, rehearsal bool) (*flow.Node, flow.Emitter[K, V], error) {
	var all mappers[K, V]
	var sources []*flow.Node
	for _, in := range j.inputs {
		n, mapper, err := in.build(d, want, rehearsal)
		if err != nil {
			return nil, nil, err
		}
		sources, all.inputs = append(sources, n), append(all.inputs, mapper)
	}
	var n *flow.Node
	n, all.starts = d.Concat("map"+j.site, sources)
	return n, all, nil
}

func (j Job[K, V, O]) partitioning(d *flow.Driver, size int64) (*flow.Partitioning, error) {
	const bytesPerReducer = 128 << 20
	p := &flow.Partitioning{Partitions: d.Reducers(j.reducers, size, bytesPerReducer)}
	switch {
	case j.mapSide.partition != nil:
		p.Scheme = flow.Custom
	case j.totalOrder && p.Partitions > 1:
		return j.sampleRanges(d, p.Partitions)
	case flow.KeyCodec[K]().Text:
		p.Scheme = flow.HadoopHash
	}
	return p, nil
}

// sampleRanges reads the start of many small splits, so that sorted input is sampled evenly too.
func (j Job[K, V, O]) sampleRanges(d *flow.Driver, n int) (*flow.Partitioning, error) {
	want := max(32, 4*n)
	maps, input, err := j.maps(d, want, true)
	if err != nil {
		return nil, err
	}
	partitions := make([]int, min(want, maps.Partitions))
	for i := range partitions {
		partitions[i] = i * maps.Partitions / len(partitions)
	}
	records := max(300*n, 10_000)/max(len(partitions), 1) + 1
	return flow.SampleRanges(d, "sample"+j.site, maps, partitions, input, n, int64(records))
}
