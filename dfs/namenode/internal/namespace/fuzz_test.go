package namespace

import (
	"bufio"
	"bytes"
	"testing"

	"github.com/millrace-project/millrace/dfs/namenode/internal/edits"
	"github.com/millrace-project/millrace/internal/fuzztest"
	"github.com/millrace-project/millrace/internal/hdfswire"
)

// sampleLog returns edits as the log has them, and the namespace that they make.
func sampleLog() (log []byte, ns *Namespace) {
	ns = started()
	for _, line := range []string{
		"root mkdirs /a/b", "root create /f", "root block /f", "root close /f 10", "root create /g", "root block /g", "root close /g 7",
		"root concat /f /g", "root xattr /f user.k", "root chown /f bob", "root chmod /f 0600", "root append /f", "root close /f 8",
		"root truncate /f 3", "root recover /f eve", "root replace /f /a/f", "root rmr /a/b",
	} {
		e := edit(ns, line)
		log, _ = hdfswire.AppendMessage(log, e)
		_, _ = ns.Apply(e)
	}
	return log, ns
}

// FuzzEdits matters because an edit is logged before it is applied: one that panicked would do so at every start.
func FuzzEdits(f *testing.F) {
	log, _ := sampleLog()
	f.Add(log)
	f.Fuzz(func(t *testing.T, log []byte) {
		ns := started()
		for in := bufio.NewReader(bytes.NewReader(log)); ; {
			e := new(edits.Edit)
			if hdfswire.ReadMessage(in, e) != nil {
				break
			}
			_, _ = ns.Apply(e)
		}
		if twin := reloaded(t, ns); !bytes.Equal(saved(t, ns), saved(t, twin)) || len(ns.open) != len(twin.open) {
			t.Fatalf("%s came back as %s", tree(ns), tree(twin))
		}
	})
}

func FuzzLoad(f *testing.F) {
	var image bytes.Buffer
	_, ns := sampleLog()
	if err := ns.Save(&image); err != nil {
		f.Fatal(err)
	}
	f.Add(image.Bytes())
	f.Fuzz(func(t *testing.T, image []byte) {
		var ns *Namespace
		var err error
		fuzztest.Bounded(t, 256<<20, func() { ns, err = Load(bytes.NewReader(image)) })
		if err == nil && !bytes.Equal(saved(t, ns), saved(t, reloaded(t, ns))) {
			t.Fatalf("%s changed when it was saved", tree(ns))
		}
	})
}
