package distcp

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/storetest"
	"github.com/millrace-project/millrace/mapreduce"
)

type tree = storetest.Tree

var check, fails = storetest.Check, storetest.Fails

func distcp(t *testing.T, c *conf.Conf, args ...string) (mapreduce.Counters, error) {
	c, err := c.With(map[string]string{conf.StateDir.Key: t.TempDir()})
	check(t, err)
	d, err := mapreduce.Open(t.Context(), c)
	check(t, err)
	defer d.Close()
	err = Run(d, args)
	return d.Counters(), err
}

func expectCounts(t *testing.T, c *conf.Conf, copied, skipped int64, args ...string) {
	t.Helper()
	counters, err := distcp(t, c, args...)
	if check(t, err); counters[FilesCopied] != copied || counters[FilesSkipped] != skipped {
		t.Errorf("%s copied %d and skipped %d, want %d and %d", args, counters[FilesCopied], counters[FilesSkipped], copied, skipped)
	}
}

func TestAcrossStores(t *testing.T) {
	t.Parallel()
	local, hdfs, s3, back := storetest.Local(t), storetest.HDFS(t), storetest.S3(t), storetest.Local(t)
	files := tree{"a": "1", "sub/big": string(storetest.Noise(6 << 20)), "sub/empty": "", "void/": ""}
	local.Write(files)
	expectCounts(t, s3.Conf, 3, 0, local.Name, hdfs.URI("copy"))
	expectCounts(t, s3.Conf, 3, 0, "-m", "1", hdfs.URI("copy"), s3.URI(""))
	expectCounts(t, s3.Conf, 3, 0, "-update", s3.URI("copy"), back.Name)
	back.Expect(files)
	expectCounts(t, s3.Conf, 3, 0, "-overwrite", local.Name, s3.URI("copy"))
}

func TestUpdateByChecksum(t *testing.T) {
	t.Parallel()
	d := storetest.HDFS(t)
	d.With(conf.BlockSize.Key, "512").Write(tree{"src/same": strings.Repeat("x", 2000), "src/edited": "new", "src/sub/added": "1"})
	d.Write(tree{"dst/edited": "old", "dst/extra/file": "2"}) // Newer, and as long.
	expectCounts(t, d.Conf, 3, 0, "-update", d.Join("src"), d.Join("dst"))
	check(t, d.FS.RemoveAll(t.Context(), d.Join("src/sub/added")))
	expectCounts(t, d.Conf, 0, 2, "-update", "-delete", d.Join("src"), d.Join("dst"))
	storetest.Open(t, d.Conf, d.Join("dst")).Expect(tree{"same": strings.Repeat("x", 2000), "edited": "new", "sub/": ""})
}

func TestUpdateByTime(t *testing.T) {
	t.Parallel()
	from, to := storetest.Local(t), storetest.HDFS(t)
	from.Write(tree{"same": "1", "edited": "2"})
	check(t, os.Chmod(from.Join("same"), 0o600))
	expectCounts(t, nil, 2, 0, "-update", "-p", from.Name, to.URI(""))
	check(t, os.WriteFile(from.Join("edited"), []byte("3"), 0))
	check(t, os.Chtimes(from.Join("edited"), time.Time{}, time.Now().Add(time.Second)))
	expectCounts(t, nil, 1, 1, "-update", from.Name, to.URI(""))
	to.Expect(tree{"same": "1", "edited": "3"})
	if info, _ := to.FS.Stat(t.Context(), to.Join("same")); info.Mode != 0o600 || info.Owner != dfs.User(nil) {
		t.Errorf("mode %v, owner %s", info.Mode, info.Owner)
	}
}

func TestRefusalsChangeNothing(t *testing.T) {
	d := storetest.Local(t)
	before := tree{"a/x": "1", "b/x": "2", "c/x/y": "3", "file": "4", "d/x/y": "5"}
	d.Write(before)
	for command, want := range map[string]string{
		"@/missing @/new":                   "does not exist",
		"@/a @/a/inside":                    "overlap",
		"-update -delete @/c/x @/c":         "overlap",
		"-update -delete @/c/x/y @/c":       "overlap",
		"-overwrite @/d @/c/x/y @/c":        "both a source and a target",
		"@/a/x @/b":                         "already exists",
		"-update @/a @/b @/new":             "would both become",
		"-update @/a @/c":                   "only one of them is a directory",
		"@/a @/b @/file":                    "is a file",
		"-delete @/a @/b":                   Synopsis,
		"@/a @/b -update":                   Synopsis,
		"-strategy dynamic @/a @/elsewhere": "-strategy",
	} {
		_, err := distcp(t, nil, strings.Fields(strings.ReplaceAll(command, "@", d.Name))...)
		fails(t, err, nil, want)
		d.Expect(before)
	}
}

func TestMirrorIsAnotherCluster(t *testing.T) {
	t.Parallel()
	from, to := storetest.HDFS(t), storetest.HDFS(t) // Their directories have the same inode number.
	from.Write(tree{"sub/a": "1"})
	expectCounts(t, nil, 1, 0, "-update", "-p", from.URI(""), to.URI(""))
	expectCounts(t, nil, 0, 1, "-update", "-p", from.URI(""), to.URI(""))
	_, err := distcp(t, nil, "-update", from.URI(""), strings.Replace(from.URI(""), "127.0.0.1", "localhost", 1))
	fails(t, err, nil, "overlap")
}
