package format

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
)

const mib = 1 << 20

func local(name string, size int64) inputFile { return inputFile{name, dfs.Info{Size: size}} }

// spread returns a file whose blocks are on the given hosts in turn.
func spread(name string, size, block int64, hosts ...string) inputFile {
	f := inputFile{name, dfs.Info{Size: size, BlockSize: block}}
	for at := int64(0); at < size; at += block {
		f.Blocks = append(f.Blocks, dfs.Block{Offset: at, Length: min(block, size-at), Hosts: []string{hosts[len(f.Blocks)%len(hosts)]}})
	}
	return f
}

func TestPlans(t *testing.T) {
	for _, c := range []struct {
		name  string
		files []inputFile
		slots int
		want  string // Each split's MiB and hosts.
	}{
		{"whole blocks", []inputFile{local("a", 512*mib)}, 2, "128 128 128 128"},
		{"no sliver", []inputFile{local("a", 130*mib)}, 1, "130"},
		{"last wave is shared", []inputFile{local("a", 404*mib)}, 2, "128 128 74 74"},
		{"one block fills the slots", []inputFile{local("a", 100*mib)}, 4, "25 25 25 25"},
		{"but not with crumbs", []inputFile{local("a", 2*mib)}, 8, "1 1"},
		{"compressed files are whole", []inputFile{local("a.gz", 300*mib), local("b.gz", 20*mib)}, 4, "300 20"},
		{"small files are packed", slices.Repeat([]inputFile{local("a", mib)}, 300), 1, "128 128 44"},
		{"empty files cost nothing", slices.Repeat([]inputFile{local("a", 0)}, 300), 2, ""},
		{"blocks keep their hosts", []inputFile{spread("a", 192*mib, 64*mib, "x", "y", "z")}, 3, "64x 64y 64z"},
		{"also when cut finer", []inputFile{spread("a", 128*mib, 64*mib, "x", "y")}, 4, "32x 32x 32y 32y"},
		{"packing stays on one host", []inputFile{spread("a", 9*mib, 64*mib, "x"), spread("b", 9*mib, 64*mib, "x"), spread("c", 9*mib, 64*mib, "y")}, 1, "18x 9y"},
	} {
		var got []string
		for _, s := range planSplits(nil, c.files, Traits{Splittable: true}, false, c.slots) {
			got = append(got, fmt.Sprint(s.Size/mib, strings.Join(s.Hosts, "")))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %s", c.name, got, c.want)
		}
	}
}

func TestSplitsCoverEveryByteOnceInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var files []inputFile
		for i, size := range rapid.SliceOfN(rapid.Int64Range(0, 600*mib), 0, 12).Draw(t, "sizes") {
			name := fmt.Sprint(i, rapid.SampledFrom([]string{"", "", ".gz"}).Draw(t, "extension"))
			if files = append(files, local(name, size)); rapid.Bool().Draw(t, "located") {
				files[i] = spread(name, size, 32*mib, "x", "x", "y")
			}
		}
		traits := Traits{Splittable: rapid.Bool().Draw(t, "splittable"), KeepEmpty: true}
		unpacked := rapid.Bool().Draw(t, "unpacked")
		c, err := conf.New(map[string]string{
			conf.MinSplitSize.Key: rapid.SampledFrom([]string{"0", "200m"}).Draw(t, "least"),
			conf.MaxSplitSize.Key: rapid.SampledFrom([]string{"0", "5m"}).Draw(t, "most"),
		})
		if err != nil {
			t.Fatal(err)
		}
		var at int64
		for _, s := range planSplits(c, files, traits, unpacked, rapid.IntRange(0, 300).Draw(t, "want")) {
			if len(s.Files) == 0 || unpacked && len(s.Files) > 1 {
				t.Fatalf("a split has %d files", len(s.Files))
			}
			for _, r := range s.Files {
				whole := !traits.Splittable || strings.HasSuffix(r.Path, ".gz")
				if r.Path != files[0].path || r.Start != at || r.Length != r.FileSize && (whole || r.Length <= 0) {
					t.Fatalf("got %+v, want %s from %d", r, files[0].path, at)
				}
				if at += r.Length; at == files[0].Size {
					files, at = files[1:], 0
				}
			}
		}
		if len(files) > 0 {
			t.Fatalf("%s is left from %d", files[0].path, at)
		}
	})
}
