package streaming

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/clustertest"
	ft "github.com/millrace-project/millrace/internal/formattest"
	"github.com/millrace-project/millrace/internal/minidfs"
)

func TestPythonOnAClusterFromHDFS(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("python3 is not installed")
	}
	t.Parallel()
	storage, cluster := minidfs.Start(t, minidfs.Options{Datanodes: 3}), clustertest.Start(t, nil)
	fsys, _, err := dfs.Resolve(t.Context(), storage.Conf, storage.URI+"/")
	ft.Must(t, err)

	random := rand.New(rand.NewPCG(3, 3))
	var text strings.Builder
	counts, readings := map[string]int{}, map[string][]int{}
	for range 3000 {
		station, reading := fmt.Sprint("s", random.IntN(20)), random.IntN(200)-50
		fmt.Fprintf(&text, "%s\t%d\n", station, reading)
		counts[station]++
		counts[fmt.Sprint(reading)]++
		readings[station] = append(readings[station], reading)
	}
	ft.Must(t, dfs.WriteFile(t.Context(), fsys, "/in", []byte(text.String())))

	run := func(out, args string, want []string) {
		cmd := command(t, "testdata", words("-fs "+storage.URI+" -input /in -output "+out+" -numReduceTasks 2 -D mapred.max.split.size=8k "+args)...)
		cmd.Env = append(cmd.Env, "MILLRACE_CONF_DIR="+cluster.ConfDir)
		cmd.Args = slices.Delete(cmd.Args, 1, 3) // The cluster's state directory holds its secret.
		said, err := cmd.CombinedOutput()
		if err != nil || !strings.Contains(string(said), "Data-local") {
			t.Fatalf("%v\n%s", err, said)
		}
		var got []string
		for _, part := range []string{"/part-00000", "/part-00001"} {
			content, err := dfs.ReadFile(t.Context(), fsys, out+part)
			ft.Must(t, err)
			got = slices.AppendSeq(got, strings.Lines(string(content)))
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", out, got, want)
		}
	}
	var totals, series []string
	for _, word := range slices.Sorted(maps.Keys(counts)) {
		totals = append(totals, fmt.Sprintf("%s\t%d\n", word, counts[word]))
		if values := readings[word]; values != nil {
			slices.SortFunc(values, func(a, b int) int { return b - a })
			series = append(series, word+"\t"+strings.Trim(fmt.Sprint(values), "[]")+"\n")
		}
	}
	run("/counts", "-files words.py -mapper words.py~map -combiner words.py~sum -reducer python3~words.py~sum", totals)
	run("/series", "-file series.py -mapper cat -reducer series.py -D stream.num.map.output.key.fields=2 "+partitioned+" "+compared+
		" -D mapreduce.partition.keypartitioner.options=-k1,1 -D mapreduce.partition.keycomparator.options=-k1,1~-k2,2nr", series)
}
