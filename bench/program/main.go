// Command program is the job program that the benchmark times, as an executable and as a plugin.
//
//	program [-D key=value]... JOB ARGS... OUT
package main

import (
	"github.com/millrace-project/millrace/bench/internal/jobs"
	"github.com/millrace-project/millrace/mapreduce"
)

func main() { mapreduce.Main(Run) }

// Run is the symbol that the plugin exports.
func Run(d *mapreduce.Driver, args []string) error { return jobs.Run(d, args) }
