// Package peers installs and runs the systems that Millrace is compared with: Spark, Hadoop
// MapReduce and DuckDB. Every time that it returns ends when the output is on disk.
package peers

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/millrace-project/millrace/bench/internal/process"
)

// Versions names what is installed. Spark's package carries Hadoop's client and local runner.
const Versions = "Spark 4.1.2 and Hadoop 3.4.2 on Java 17, DuckDB 1.5.1"

// A Job is a job's name, its arguments, and a directory for its output that does not exist yet.
type Job struct {
	Name string
	Args []string
	Out  string
}

// Peers runs jobs on the peers, once they are installed.
type Peers struct {
	// Home holds the installations, and is kept between runs.
	Home string
	// Scratch holds compiled classes and spills.
	Scratch string
}

// install makes a conda environment in Home, unless it has the wanted file already.
func (p Peers) install(ctx context.Context, name, wanted string, packages ...string) error {
	prefix := filepath.Join(p.Home, name)
	if _, err := os.Stat(filepath.Join(prefix, wanted)); err == nil {
		return nil
	}
	if _, err := exec.LookPath("micromamba"); err != nil {
		return fmt.Errorf("installing %s needs micromamba on PATH; or leave the peers out with -peers none", name)
	}
	log.Printf("installing %s into %s", name, prefix)
	create := []string{"micromamba", "create", "-y", "-q", "-p", prefix, "--override-channels", "-c", "conda-forge"}
	return process.Run(process.Command(ctx, append(create, packages...)...))
}

// flush puts a peer's output on disk, as Millrace does its own, and adds the time that took.
func flush(dir string, elapsed time.Duration) (time.Duration, error) {
	start := time.Now()
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		return cmp.Or(f.Sync(), f.Close())
	})
	return elapsed + time.Since(start), err
}
