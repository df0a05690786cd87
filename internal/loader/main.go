// Command loader runs a job that was built as a Go plugin.
//
// Go opens a plugin only if every package that it shares with its host was built identically.
// So the loader imports nothing but the standard library, and enters the plugin's own copy of
// the framework by reflection. The plugin is named by MILLRACE_PLUGIN, and the arguments are
// all the job's.
//
// With MILLRACE_PLUGIN_PROBE set, it only reports whether the job could be started.
package main

import (
	"errors"
	"fmt"
	"os"
	"plugin"
	"reflect"
	"runtime"
)

func main() {
	path := os.Getenv("MILLRACE_PLUGIN")
	start, err := open(path)
	if err != nil {
		fmt.Fprintln(os.Stderr, "millrace:", err)
		os.Exit(1)
	}
	if os.Getenv("MILLRACE_PLUGIN_PROBE") == "" {
		os.Args[0] = path // A job is named after its file.
		start()
	}
}

func open(path string) (start func(), err error) {
	if path == "" {
		return nil, errors.New("this program only starts plugins; run: millrace submit JOB.so")
	}
	p, err := plugin.Open(path)
	if err != nil {
		return nil, fmt.Errorf("a loader built by %s cannot open the job: %w\n"+
			"Build it again with `millrace build`, or as an executable, which needs no loader, with `millrace build -static`",
			runtime.Version(), err)
	}
	const want = "func Run(d *mapreduce.Driver, args []string) error"
	symbol, err := p.Lookup("Run")
	if err != nil {
		return nil, fmt.Errorf("%s exports no Run; add to its main package:\n\t%s", path, want)
	}
	run := reflect.ValueOf(symbol)
	if t := run.Type(); t.Kind() == reflect.Func && t.NumIn() > 0 && t.In(0).Kind() == reflect.Pointer {
		entry := reflect.Zero(t.In(0)).MethodByName("Main")
		if entry.IsValid() && entry.Type().NumIn() == 1 && t.AssignableTo(entry.Type().In(0)) {
			return func() { entry.Call([]reflect.Value{run}) }, nil
		}
	}
	return nil, fmt.Errorf("%s exports Run as a %v; it must be:\n\t%s", path, run.Type(), want)
}
