// Command program is the job program that the benchmark times, as an executable and as a plugin.
//
//	program [-D key=value]... JOB ARGS... OUT
//
// If MUTEX_PROFILE names a file, it writes there which locks the process waited for.
package main

import (
	"errors"
	"os"
	"runtime"
	"runtime/pprof"

	"github.com/millrace-project/millrace/bench/internal/jobs"
	"github.com/millrace-project/millrace/mapreduce"
)

func main() { mapreduce.Main(Run) }

// Run is the symbol that the plugin exports.
func Run(d *mapreduce.Driver, args []string) error {
	path := os.Getenv("MUTEX_PROFILE")
	if path == "" {
		return jobs.Run(d, args)
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	runtime.SetMutexProfileFraction(1)
	err = jobs.Run(d, args)
	return errors.Join(err, pprof.Lookup("mutex").WriteTo(file, 0), file.Close())
}
