package clustertest

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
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
func (d *Daemon) ScratchFiles() (paths []string) {
	_ = filepath.WalkDir(filepath.Join(d.Dir, "scratch"), func(path string, entry fs.DirEntry, err error) error {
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
