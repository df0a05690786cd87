package jobtracker

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/protocol"
)

// The tests of whole clusters are in internal/clustertest.

func TestEpochRises(t *testing.T) {
	dir, last := t.TempDir(), uint64(0)
	for range 3 {
		epoch, err := nextEpoch(dir)
		if err != nil || epoch <= last {
			t.Fatalf("after %d came %d, %v", last, epoch, err)
		}
		last = epoch
	}
}

func TestArchiveKeepsTheEndOfALog(t *testing.T) {
	dir, logger := t.TempDir(), slog.New(slog.DiscardHandler)
	a, _, err := openArchive(dir, logger)
	if err != nil {
		t.Fatal(err)
	}
	a.save(plan.ProgramStatus{ID: "job_1_1", State: plan.Killed})
	a.save(plan.ProgramStatus{ID: "job_1_2"})
	piece := bytes.Repeat([]byte("0123456"), 500_000)
	for range 6 {
		a.log("job_1_1", protocol.TaskLog, piece)
	}
	a.close()
	if err := os.WriteFile(filepath.Join(dir, "job_1_2", statusFile), []byte("{dam"), 0o600); err != nil {
		t.Fatal(err)
	}

	a, known, err := openArchive(dir, logger)
	if err != nil || len(known) != 1 || known[0].State != plan.Killed {
		t.Fatalf("reopened with %v, %v", known, err)
	}
	defer a.close()
	var kept []byte
	for offset := int64(0); ; {
		chunk, err := a.read("job_1_1", protocol.TaskLog, offset)
		if err != nil {
			t.Fatal(err)
		} else if len(chunk.Data) == 0 {
			break
		}
		kept, offset = append(kept, chunk.Data...), chunk.Offset+int64(len(chunk.Data))
	}
	if !bytes.Equal(kept, bytes.Repeat(piece, 6)[segmentSize:]) {
		t.Errorf("kept %d bytes, which are not all but the first segment", len(kept))
	}
	if _, err := a.read("job_1_1", "../job_1_2/status", 0); err == nil {
		t.Error("a made-up log name was accepted")
	}
}
