package conf

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/internal/fuzztest"
)

func FuzzXML(f *testing.F) {
	f.Add(string(Marshal(map[string]string{"dfs.block.size": "1m", "a": "${b}<", "b": " x\r\n"})))
	f.Add("<?xml version='1.0' encoding='latin1'?><configuration><property><name>a</name><value>\xe9</value></property></configuration>")
	f.Add(string(Marshal(map[string]string{"a": "${a}${a}${a}${a}" + strings.Repeat(" ", 200)})))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "href") {
			t.Skip("it could name any file")
		}
		load := func(text []byte) (c *Conf, err error) {
			if err := os.WriteFile(filepath.Join(dir, "core-site.xml"), text, 0o600); err != nil {
				t.Fatal(err)
			}
			fuzztest.Bounded(t, 256<<20, func() { c, err = Load(dir) })
			return c, err
		}
		if c, err := load([]byte(text)); err == nil {
			if again, err := load(Marshal(c.Values())); err != nil || !maps.Equal(again.Values(), c.Values()) {
				t.Fatalf("%q came back as %q, %v", c.Values(), again.Values(), err)
			}
		}
	})
}

func FuzzOptions(f *testing.F) {
	f.Add("-D|a=${b}|-Db=\x00|-jt|local[2]|-fs|hdfs://h:1|--|-D")
	f.Add("-Dmapred.task.timeout=1e30|-Ddfs.blocksize=8191p|rest")
	f.Add("-Ddfs.umaskmode=u=rwx,g=|-Dmillrace.lease=1")
	f.Setenv("MILLRACE_CONF_DIR", f.TempDir())
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, line string) {
		if strings.Contains(line, "-conf") {
			t.Skip("it could name any file")
		}
		c, rest, err := FromArgs(strings.Split(line, "|"))
		if err != nil {
			return
		}
		if !strings.HasSuffix(line, strings.Join(rest, "|")) || TaskTimeout.Get(c) < 0 || BlockSize.Get(c) < 0 {
			t.Fatalf("got %q and %q", c.Values(), rest)
		}
		if err := WriteExact(dir, c.Values()); err != nil {
			t.Fatal(err)
		}
		if again, err := Load(dir); err != nil || !maps.Equal(again.Values(), c.Values()) {
			t.Fatalf("%q came back as %q, %v", c.Values(), again.Values(), err)
		}
	})
}
