package mapreduce

import "github.com/millrace-project/millrace/internal/flow"

// Slice returns an Input of records that the driver has, copied at the call. They are divided
// in order among the given number of splits or, if that is not positive, one for each slot.
func Slice[T any](records []T, splits int) Input[T] {
	s := slice[T]{splits: splits, err: flow.CheckValue[T]()}
	if s.err == nil {
		s.records = flow.Codec[[]T]().Clone(records)
	}
	return s
}

type slice[T any] struct {
	records []T
	splits  int
	err     error
}

func (s slice[T]) Splits(_ *Driver, want int) ([]Split, error) {
	if s.err != nil {
		return nil, s.err
	}
	if s.splits > 0 {
		want = s.splits
	}
	splits := make([]Split, want)
	for i := range splits {
		data := flow.Encode(s.records[i*len(s.records)/want : (i+1)*len(s.records)/want])
		splits[i] = Split{Data: data, Size: int64(len(data))}
	}
	return splits, nil
}

func (slice[T]) Read(_ *Task, s Split, emit func(T)) error {
	for _, record := range flow.Decode[[]T](s.Data) {
		emit(record)
	}
	return nil
}
