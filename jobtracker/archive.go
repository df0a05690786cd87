package jobtracker

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/mailbox"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/protocol"
)

// nextEpoch returns a number greater than any that this directory has given. It follows the
// clock, so that ids stay unique even if the directory is lost.
func nextEpoch(dir string) (uint64, error) {
	path := filepath.Join(dir, "epoch")
	var last uint64
	if text, err := os.ReadFile(path); err == nil {
		if last, err = strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64); err != nil {
			return 0, fmt.Errorf("%s is damaged; if this machine's clock is right, delete it", path)
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	epoch := max(last+1, uint64(time.Now().Unix()))
	return epoch, writeDurably(path, fmt.Appendf(nil, "%d\n", epoch))
}

func writeDurably(path string, data []byte) error {
	if err := renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(filepath.Dir(path))); err != nil {
		return err
	}
	return dfs.SyncDir(dfs.Local, filepath.Dir(path))
}

// An archive keeps each program's status and logs, in a directory named by its id:
//
//	status.json   {"Version": 1, "Status": ...}
//	NAME.N        bytes N*segmentSize and on of a log; only its last two segments are kept
//
// One goroutine does all its work, in order, so that a slow disk never delays scheduling.
type archive struct {
	dir     string
	logger  *slog.Logger
	work    *mailbox.Box[func()]
	stopped chan struct{}
}

const (
	statusFile    = "status.json"
	statusVersion = 1
	segmentSize   = 8 << 20
)

type statusRecord struct {
	Version int
	Status  plan.ProgramStatus
}

func openArchive(dir string, logger *slog.Logger) (*archive, []plan.ProgramStatus, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, nil, err
	}
	var known []plan.ProgramStatus
	for _, entry := range entries {
		var record statusRecord
		data, err := os.ReadFile(filepath.Join(dir, entry.Name(), statusFile))
		if err == nil {
			err = json.Unmarshal(data, &record)
		}
		if err != nil || record.Version != statusVersion || record.Status.ID != entry.Name() {
			logger.Warn("ignoring a program's record", "dir", filepath.Join(dir, entry.Name()), "version", record.Version, "error", err)
			continue
		}
		known = append(known, record.Status)
	}
	a := &archive{dir: dir, logger: logger, work: mailbox.New[func()](), stopped: make(chan struct{})}
	go func() {
		defer close(a.stopped)
		for batch := range a.work.Batches {
			for _, f := range batch {
				f()
			}
		}
	}()
	return a, known, nil
}

func (a *archive) close() {
	a.work.Close()
	<-a.stopped
}

// later queues work whose failure can only be logged.
func (a *archive) later(f func() error) {
	a.work.Put(func() {
		if err := f(); err != nil {
			a.logger.Error("cannot keep a program's record", "error", err)
		}
	})
}

func (a *archive) now(f func() error) error {
	result := make(chan error, 1)
	if !a.work.Put(func() { result <- f() }) {
		return errStopping
	}
	return <-result
}

func (a *archive) save(status plan.ProgramStatus) {
	a.later(func() error { return a.write(status) })
}

func (a *archive) saveDurably(status plan.ProgramStatus) error {
	return a.now(func() error { return a.write(status) })
}

func (a *archive) write(status plan.ProgramStatus) error {
	data, err := json.Marshal(statusRecord{statusVersion, status})
	if err != nil {
		return err
	}
	dir := filepath.Join(a.dir, status.ID)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return writeDurably(filepath.Join(dir, statusFile), data)
}

func (a *archive) remove(id string) {
	a.later(func() error { return os.RemoveAll(filepath.Join(a.dir, id)) })
}

func (a *archive) logFailure(id string, at time.Time, ended *plan.AttemptEnded) {
	text := fmt.Appendf(nil, "%s %v, task %d of stage %d, failed on %s: %s\n", at.Format(time.DateTime), ended.Attempt, ended.Index, ended.Stage, ended.Host, ended.Error)
	for _, part := range [][2]string{{"input", ended.Input}, {"stack", ended.Stack}, {"end of its log", ended.Log}} {
		if part[1] != "" {
			text = fmt.Appendf(text, "  %s:\n    %s\n", part[0], strings.ReplaceAll(strings.TrimSpace(part[1]), "\n", "\n    "))
		}
	}
	a.log(id, protocol.TaskLog, text)
}

// extent returns the offsets between which a log is kept.
func (a *archive) extent(id string, name protocol.LogName) (start, end int64, err error) {
	if !slices.Contains([]protocol.LogName{protocol.DriverStdout, protocol.DriverStderr, protocol.TaskLog}, name) {
		return 0, 0, fmt.Errorf("there is no log named %q", name)
	}
	entries, err := os.ReadDir(filepath.Join(a.dir, id))
	start = -1
	for _, entry := range entries {
		suffix, ok := strings.CutPrefix(entry.Name(), string(name)+".")
		segment, notNumber := strconv.ParseInt(suffix, 10, 64)
		if info, gone := entry.Info(); ok && notNumber == nil && gone == nil {
			if start < 0 || segment*segmentSize < start {
				start = segment * segmentSize
			}
			end = max(end, segment*segmentSize+info.Size())
		}
	}
	return max(start, 0), end, err
}

func (a *archive) segment(id string, name protocol.LogName, offset int64) string {
	return filepath.Join(a.dir, id, fmt.Sprintf("%s.%d", name, offset/segmentSize))
}

func (a *archive) log(id string, name protocol.LogName, data []byte) {
	a.later(func() error {
		_, end, err := a.extent(id, name)
		for len(data) > 0 && err == nil {
			if end%segmentSize == 0 && end >= 2*segmentSize {
				_ = os.Remove(a.segment(id, name, end-2*segmentSize)) // It goes with the program at the latest.
			}
			n := min(int64(len(data)), segmentSize-end%segmentSize)
			err = appendFile(a.segment(id, name, end), data[:n])
			data, end = data[n:], end+n
		}
		return err
	})
}

func appendFile(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// read returns some of a log from offset on, or nothing at its end.
func (a *archive) read(id string, name protocol.LogName, offset int64) (protocol.LogChunk, error) {
	chunk := protocol.LogChunk{Program: id, Log: name}
	err := a.now(func() error {
		start, end, err := a.extent(id, name)
		if chunk.Offset = max(offset, start); err != nil || chunk.Offset >= end {
			return err
		}
		file, err := os.Open(a.segment(id, name, chunk.Offset))
		if err != nil {
			return err
		}
		defer file.Close()
		chunk.Data, err = io.ReadAll(io.NewSectionReader(file, chunk.Offset%segmentSize, 1<<20))
		return err
	})
	return chunk, err
}
