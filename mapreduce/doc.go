// Package mapreduce runs typed MapReduce jobs, in the program's own process or on a cluster.
//
//	func main() { mapreduce.Main(Run) }
//
//	func Run(d *mapreduce.Driver, args []string) error {
//		job := mapreduce.NewJob(format.Text(args[0]), words, sum).Combine(add)
//		_, err := job.Save(d, mapreduce.Dest{Path: args[1]}, format.TSV)
//		return err
//	}
//
// Run is the driver: ordinary Go that runs once. Mappers and reducers run in tasks, on
// executors, which are other runs of the same program. Local mode applies the same rules as
// a cluster, so what runs on one runs on the other.
//
// # Functions
//
// A function reaches an executor as its address, so it must not capture variables. One that
// does is refused before any task starts. Pass values to a function with [Bind] or [Setup].
// Package-level variables are not sent: on an executor they have only their initial values.
//
// # Keys and values
//
// Values may be of any type made of numbers, strings, structs, slices, arrays, maps, pointers
// and times, unexported fields included. Keys may be any of those but maps. They are ordered
// field by field and are equal when their content is; [Desc] reverses a field's order. A type
// that cannot be carried is refused before any task starts.
//
// # Ownership
//
// What a mapper or reducer is handed is its own, to keep or change. What it emits is copied
// if the engine keeps it, so it may reuse a buffer. A line of text shares memory with its
// neighbours: use [strings.Clone] to keep a few of very many. Arguments of [Bind] are shared
// and read-only.
//
// # Failure
//
// A task that returns an error or panics is tried again, up to mapreduce.map.maxattempts
// times, unless the error is [Permanent]. Only one attempt's output and counts are kept. A
// job's output appears whole or not at all.
package mapreduce
