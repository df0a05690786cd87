package format_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/dfs"
	ft "github.com/millrace-project/millrace/internal/formattest"
	"github.com/millrace-project/millrace/internal/minidfs"
	"github.com/millrace-project/millrace/mapreduce/format"
	"github.com/millrace-project/millrace/mapreduce/mrtest"
)

func TestSplitsFollowRealBlocks(t *testing.T) {
	const block = 1 << 20
	storage := minidfs.Start(t, minidfs.Options{Datanodes: 3})
	fsys, _, err := dfs.Resolve(t.Context(), storage.Conf, storage.URI+"/")
	ft.Must(t, err)
	ft.Must(t, fsys.MkdirAll(t.Context(), "/in"))
	w, err := fsys.Create(t.Context(), "/in/f", dfs.CreateOptions{BlockSize: block, Replication: 1})
	ft.Must(t, err)
	lines := slices.Repeat([]string{strings.Repeat("x", 999)}, 3500)
	_, err = w.Write([]byte(strings.Join(lines, "\n")))
	ft.Must(t, err)
	ft.Must(t, w.Close())
	blocks, err := fsys.(dfs.Locator).Blocks(t.Context(), "/in/f")
	ft.Must(t, err)

	for _, path := range []string{"/in", "/in/f", "/i?/*"} {
		splits, err := format.Text(storage.URI+path).Splits(mrtest.Driver(t), 2)
		if ft.Must(t, err); len(splits) != 4 {
			t.Fatalf("%s: got %d splits", path, len(splits))
		}
		for i, s := range splits {
			if s.Files[0].Start != blocks[i].Offset || len(s.Hosts) != 1 || !slices.Equal(s.Hosts, blocks[i].Hosts) {
				t.Errorf("%s: got %+v for %+v", path, s, blocks[i])
			}
		}
	}
	ft.Expect(t, format.Text(storage.URI+"/in"), lines)
}
