package clustertest

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Children returns the ids of the daemon's living child processes: its executors and drivers.
func (d *Daemon) Children() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && d.process != nil && Parent(pid) == d.process.Pid {
			pids = append(pids, pid)
		}
	}
	return pids
}

// Parent returns the parent of a process, or 0 if the process has ended.
func Parent(pid int) int {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// The state and the parent follow the name, which is in brackets and may hold anything.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 2 || fields[0] == "Z" {
		return 0
	}
	parent, _ := strconv.Atoi(fields[1])
	return parent
}

// ScratchFiles returns the files that programs have on a tasktracker.
func (d *Daemon) ScratchFiles() []string { return filesIn(d.ScratchDir()) }

// ScratchDir returns the directory that has a tasktracker's [Daemon.ScratchFiles].
func (d *Daemon) ScratchDir() string { return filepath.Join(d.Dir, "scratch") }

// SpillFiles returns paths to the scratch files that a tasktracker's executors have open, and that have no name.
func (d *Daemon) SpillFiles() (paths []string) {
	for _, pid := range d.Children() {
		paths = append(paths, d.deletedScratch(pid, "partial-")...)
	}
	return paths
}

// HeldFiles returns paths to the deleted scratch files that a tasktracker itself still has open.
func (d *Daemon) HeldFiles() []string { return d.deletedScratch(d.process.Pid, "") }

func (d *Daemon) deletedScratch(pid int, prefix string) []string {
	open, _ := filepath.Glob("/proc/" + strconv.Itoa(pid) + "/fd/*")
	return slices.DeleteFunc(open, func(path string) bool {
		target, _ := os.Readlink(path)
		return !strings.HasPrefix(target, d.ScratchDir()) || !strings.HasPrefix(filepath.Base(target), prefix) || !strings.HasSuffix(target, " (deleted)")
	})
}

// DataDir returns the directory that has a datanode's [Daemon.BlockFiles].
func (d *Daemon) DataDir() string { return filepath.Join(d.Dir, "data") }

// BlockFiles returns a datanode's replicas and their checksum files.
func (d *Daemon) BlockFiles() []string {
	return slices.DeleteFunc(filesIn(d.DataDir()), func(path string) bool { return !strings.HasPrefix(filepath.Base(path), "blk_") })
}

func filesIn(dir string) (paths []string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && entry.Name() != ".lock" {
			paths = append(paths, path)
		}
		return nil // Files come and go meanwhile.
	})
	return paths
}

// Descriptors counts the files and sockets that the daemon has open.
func (d *Daemon) Descriptors() int {
	entries, _ := os.ReadDir("/proc/" + strconv.Itoa(d.process.Pid) + "/fd")
	return len(entries)
}

// Resident returns the daemon's resident memory in bytes.
func (d *Daemon) Resident() int {
	statm, _ := os.ReadFile("/proc/" + strconv.Itoa(d.process.Pid) + "/statm")
	pages := 0
	if fields := strings.Fields(string(statm)); len(fields) > 1 {
		pages, _ = strconv.Atoi(fields[1])
	}
	return pages * os.Getpagesize()
}
