package lib

import "github.com/millrace-project/millrace/mapreduce"

var Threshold int

func Long(s string) bool { return len(s) > Threshold } // want "Threshold, which the driver assigns (main.go:"

// Filter ships keep, wherever that was written.
func Filter[T any](in mapreduce.Input[T], keep func(T) bool) mapreduce.Results[T] {
	return mapreduce.NewMapJob(in, mapreduce.Bind(keep, func(keep func(T) bool) func(*mapreduce.Task, T, func(T)) error {
		return func(_ *mapreduce.Task, record T, emit func(T)) error {
			if keep(record) {
				emit(record)
			}
			return nil
		}
	}))
}
