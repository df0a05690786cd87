package streaming

import (
	"encoding/binary"
	"fmt"
	"iter"
	"math"
	"strconv"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/java"
	"github.com/millrace-project/millrace/internal/lines"
)

// An order says which reducer a key goes to, and where among that reducer's keys.
//
// The engine sorts keys by their bytes. For any other order, a record is rewritten:
//
//	key   = sort-key partition(4 bytes)
//	value = length-of-key(uvarint) key value
//
// So keys that the comparator finds equal stay in the order of the input, and keep their own text.
type order struct {
	reducers int
	// hash is nil for Hadoop's default, which is also the engine's.
	hash func(key string) int32
	// appendSortKey is nil for byte order.
	appendSortKey func(dst []byte, key string) []byte
	// offsets is set if keys are numbers that Hadoop would hold as LongWritables.
	offsets bool
}

func (p *plan) chooseOrder() error {
	if p.reducers == 0 {
		return nil
	}
	o, c := &p.order, p.conf
	if o.reducers = p.reducers; o.offsets {
		o.appendSortKey, o.hash = appendNumber, func(key string) int32 {
			n, _ := strconv.ParseInt(key, 10, 64)
			return int32(n)
		}
	}
	for _, key := range []string{"mapreduce.job.output.group.comparator.class", "mapred.output.value.groupfn.class", "mapreduce.job.combiner.group.comparator.class"} {
		if class := p.setting("", key); class != "" {
			return fmt.Errorf("%s=%s is not supported: a script sees every line, and finds where its groups end by itself", key, class)
		}
	}
	partitioner, err := builtIn("-partitioner", p.setting(p.Partitioner, "mapred.partitioner.class"), hashPartitioner, fieldPartitioner)
	if err != nil {
		return err
	}
	if partitioner == fieldPartitioner {
		options := conf.PartitionerOptions.Get(c)
		if n := conf.PartitionFields.Get(c); n > 0 {
			options = fmt.Sprint("-k1,", n)
		} else if conf.PartitionFields.IsSet(c) {
			options = ""
		}
		fields, err := parseKeyFields(options, conf.KeyFieldSeparator.Get(c))
		if o.hash = fields.hash; err != nil {
			return settingError{conf.PartitionerOptions.Key, err}
		}
	}
	comparator, err := builtIn(conf.ComparatorClass.Key, conf.ComparatorClass.Get(c), textComparator, fieldComparator)
	if err == nil && comparator == fieldComparator {
		fields, err := parseKeyFields(conf.ComparatorOptions.Get(c), conf.KeyFieldSeparator.Get(c))
		if err != nil {
			return settingError{conf.ComparatorOptions.Key, err}
		} else if len(fields.specs) > 0 {
			o.appendSortKey = fields.appendSortKey
		}
	}
	return err
}

// A settingError is a value that cannot be understood.
type settingError struct {
	key string
	err error
}

func (e settingError) Error() string { return fmt.Sprintf("setting %s: %v", e.key, e.err) }

func (o order) rewrites() bool { return o.appendSortKey != nil }

func (o order) partition(key string) int {
	switch {
	case o.reducers == 1:
		return 0
	case o.hash == nil:
		return int(java.HashBytes(1, key)&math.MaxInt32) % o.reducers
	}
	return int(o.hash(key)&math.MaxInt32) % o.reducers
}

func partitionInKey(key string, _ int) int {
	return int(binary.BigEndian.Uint32(lines.Bytes(key[len(key)-4:])))
}

// shuffling returns emit for records on their way into the shuffle.
func (o order) shuffling(emit func(key, value string)) func(key, value string) {
	if !o.rewrites() {
		return emit
	}
	var free []byte // Never written twice, as strings point into it.
	return func(key, value string) {
		if cap(free) < 2*len(key)+len(value)+32 {
			free = lines.NewBuffer(64 << 10)
		}
		b := binary.BigEndian.AppendUint32(o.appendSortKey(free, key), uint32(o.partition(key)))
		keyEnd := len(b)
		b = append(append(binary.AppendUvarint(b, uint64(len(key))), key...), value...)
		free = b[len(b):]
		emit(lines.Freeze(b[:keyEnd]), lines.Freeze(b[keyEnd:]))
	}
}

// shuffled returns the records that come out of the shuffle, as they were before it.
func (o order) shuffled(sorted groups) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		var key string
		more, rewritten := true, o.rewrites()
		each := func(value string) bool { // Made once, not for each key.
			if rewritten {
				length, size := binary.Uvarint(lines.Bytes(value))
				key, value = value[size:size+int(length)], value[size+int(length):]
			}
			more = yield(key, value)
			return more
		}
		sorted(func(groupKey string, values iter.Seq[string]) bool {
			key = groupKey
			values(each)
			return more
		})
	}
}
