package streaming

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	ft "github.com/millrace-project/millrace/internal/formattest"
	"github.com/millrace-project/millrace/internal/hdfstest"
)

// A reference is a job that both Hadoop and the streaming command can run from settings alone.
// None leaves different lines equal, since Hadoop puts those in any order.
type reference struct {
	input    string
	settings []string
}

func references() (inputs files, all []reference) {
	random := rand.New(rand.NewPCG(7, 7))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	// No number is spelled both with and without leading zeros: Hadoop has 07 < 7, yet both equal to 7.0.
	number := func() string {
		return pick("", "", "-") + pick("0", "7", "08", "12", "100", "99", "123456789012345678901234567890") + pick("", "", ".0", ".5", ".50", ".25", ".05")
	}
	var words, numbers, table, sums strings.Builder
	for i := range 400 {
		word := func() string { return pick("", "a", "ab", "abc", "B", "é", "😀", "\xff", "\xe2\x82", "x y") }
		fmt.Fprintf(&words, "%s\t\n", strings.Join([]string{word(), word(), word(), word()}[:1+random.IntN(4)], ":"))
		fmt.Fprintf(&numbers, "%s:%s:%s:%03d\tv\n", pick("a", "b", "Cé", "1e3", "1", "2"), number(), number(), i)
		fmt.Fprintf(&table, "%03d,%s\n", i, strings.Join([]string{pick("", "a"), pick("", "b"), pick("", "c"), pick("", "d")}[:random.IntN(5)], ","))
		kind := pick("LongValueSum", "LongValueMax", "LongValueMin", "DoubleValueSum", "StringValueMax", "StringValueMin", "UniqValueCount", "ValueHistogram")
		fmt.Fprintf(&sums, "%s:%s\t%d\n", kind, pick("x", "y:z"), (random.IntN(12)-3)*1_000_000)
	}
	inputs = files{"words": words.String(), "numbers": numbers.String(), "table": table.String(), "sums": sums.String()}

	partition := []string{"mapred.partitioner.class=" + lib + fieldPartitioner, "map.output.key.field.separator=:"}
	compare := []string{"mapred.output.key.comparator.class=" + lib + fieldComparator, "map.output.key.field.separator=:"}
	all = []reference{{input: "words"}, {input: "words", settings: partition}, {input: "words", settings: append(partition, "num.key.fields.for.partition=2")}}
	for _, options := range []string{"-k1,2", "-k2", "-k3,3 -k 1,1", "-k1.2,2.1", "-k2.2,9"} {
		all = append(all, reference{input: "words", settings: append(partition, "mapred.text.key.partitioner.options="+options)})
	}
	for _, options := range []string{"-r", "-k2,2n -k4", "-k1,1r -k3,3nr -k4,4", "-n -k2,2 -k1,1r -k4", "-k2.2,3.1 -k4r", "-k3,3n -k4nr", "-k1,1n -k4n"} {
		all = append(all, reference{input: "numbers", settings: slices.Concat(compare, partition,
			[]string{"mapred.text.key.comparator.options=" + options, "mapred.text.key.partitioner.options=-k1,1"})})
	}
	for _, specs := range [][2]string{{"0,2:1,3-", "1,0:2-"}, {":0-", "0-2:"}, {"0:4,1-2", ":-1"}} {
		all = append(all, reference{input: "table", settings: []string{
			"mapred.input.format.class=org.apache.hadoop.mapred." + textInput, "mapred.mapper.class=" + lib + fieldSelection, "mapred.reducer.class=" + lib + fieldSelection,
			"mapred.data.field.separator=,", "map.output.key.value.fields.spec=" + specs[0], "reduce.output.key.value.fields.spec=" + specs[1],
		}})
	}
	return inputs, append(all,
		reference{input: "sums", settings: []string{"mapred.reducer.class=" + lib + "aggregate." + aggregateReducer, "mapred.combiner.class=" + lib + "aggregate." + aggregateCombiner}},
		reference{input: "table", settings: []string{"mapred.input.format.class=org.apache.hadoop.mapred." + textInput, "mapreduce.job.output.key.class=org.apache.hadoop.io.LongWritable"}},
	)
}

func TestSameBytesInTheSamePartsAsHadoop(t *testing.T) {
	t.Parallel()
	inputs, all := references()
	dir := ft.Dir(t, inputs)
	java := hdfstest.Java(t, "testdata/Reference.java")
	common := []string{"mapred.reduce.tasks=3", "mapred.input.format.class=org.apache.hadoop.mapred." + keyValueInput}
	for i, r := range all {
		path := filepath.Join(dir, fmt.Sprint("settings", i))
		ft.Must(t, os.WriteFile(path, []byte(strings.Join(slices.Concat(common, r.settings, []string{
			"hadoop.tmp.dir=" + dir, "mapreduce.jobtracker.staging.root.dir=" + dir,
			"mapred.input.dir=" + filepath.Join(dir, r.input), fmt.Sprint("mapred.output.dir=", dir, "/hadoop", i),
		}), "\n")), 0o644))
		java.Args = append(java.Args, path)
	}
	if said, err := java.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, said[max(len(said)-4000, 0):])
	}
	for i, r := range all {
		args := []string{"-input", r.input, "-output", fmt.Sprint("ours", i)}
		var inputFormat string
		for _, setting := range slices.Concat(common, r.settings) {
			if class, ok := strings.CutPrefix(setting, "mapred.input.format.class="); ok {
				inputFormat = class
			}
			args = append(args, "-D", setting)
		}
		if said, err := command(t, dir, append(args, "-inputformat", inputFormat)...).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, said)
		}
		got, want := output(t, fmt.Sprint(dir, "/ours", i)), output(t, fmt.Sprint(dir, "/hadoop", i))
		if len(want) != 3 || !maps.Equal(got, want) {
			ours, theirs := fmt.Sprint(got), fmt.Sprint(want)
			for min(len(ours), len(theirs)) > 50 && ours[:50] == theirs[:50] {
				ours, theirs = ours[1:], theirs[1:]
			}
			t.Errorf("with %q\ngot  ...%.200q\nwant ...%.200q", r.settings, ours, theirs)
		}
	}
}
