package jobs

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/mapreduce/mrtest"
)

func TestMain(m *testing.M) { mrtest.Main(m) }

// In inputs and outputs, a bar stands for a line end and a space for a tab. Outputs are sorted.
func TestJobs(t *testing.T) {
	const ratings = "1 7 50|2 7 90|3 7 50|4 7 60|1 8 10|1 9 30|2 9 20"
	for _, c := range []struct{ job, in, want string }{
		{"inverted-index", "10 b a b|9 b c", "a 10|b 9,10|c 9"},
		{"sessions", "u 5000 /|v 100 /|u 1900 /|u 100 /|u 3701 /", "u 100 1900 2|u 3701 5000 2|v 100 100 1"},
		{"distinct", "b|a|b", "a|b"},
		{"group-by-key", ratings, "1 3 30|2 2 90|3 1 50|4 1 60"},
		{"top-k", ratings, "1 7 50|1 8 10|1 9 30|2 7 90|2 9 20|4 7 60"},
		{"struct-keys", "x 1 5|x 2 6|y 1 7|x 1 8", "x 1 13|x 2 6|y 1 7"},
		{"count-lines", "b|a|b", "a 1|b 2"},
		{"csv", `id,product,quantity,cents,note|1,p,2,30,"a,b"|2,q,1,5,|3,p,1,1,`, "p 61|q 5"},
		{"jsonl", `{"id":1,"product":"p","quantity":2,"cents":30}|{"product":"p","quantity":1,"cents":1}`, "p 61"},
		{"components", "3 2|2 5|7 6", "2 2|3 2|5 2|6 6|7 6"},
	} {
		t.Run(c.job, func(t *testing.T) {
			in, out := filepath.Join(t.TempDir(), "in"), filepath.Join(t.TempDir(), "out")
			if err := os.WriteFile(in, []byte(strings.NewReplacer("|", "\n", " ", "\t").Replace(c.in)), 0o644); err != nil {
				t.Fatal(err)
			}
			if err := Run(mrtest.Driver(t), []string{c.job, in, out}); err != nil {
				t.Fatal(err)
			}
			parts, _ := filepath.Glob(filepath.Join(out, "part-*"))
			var lines []string
			for _, part := range parts {
				data, err := os.ReadFile(part)
				if err != nil {
					t.Fatal(err)
				}
				lines = slices.AppendSeq(lines, strings.FieldsSeq(strings.ReplaceAll(string(data), "\t", "_")))
			}
			slices.Sort(lines)
			if got := strings.ReplaceAll(strings.Join(lines, "|"), "_", " "); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
