package endtoend

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/millrace-project/millrace/conf"
)

var (
	scaleMB     = flag.Int("scale.mb", 200, "the size of the large input, in MB")
	scaleBudget = flag.Int64("scale.budget", 16, "the executor's memory for the large input, in MiB")
	scaleFiles  = flag.Int("scale.files", 1000, "the number of small files")
	scaleTasks  = flag.Int("scale.tasks", 50, "the number of maps, and of reducers, in the wide shuffle")
)

// A corpus makes lines of 100 bytes, and keeps what is needed to check a sort or a word count of them.
type corpus struct {
	random *rand.Rand
	used   []bool
	// The sums of hashes do not depend on order.
	lineSum, wordSum uint64
	distinct         int
}

func newCorpus(vocabulary int) *corpus {
	return &corpus{random: rand.New(rand.NewPCG(9, 9)), used: make([]bool, vocabulary)}
}

func (c *corpus) write(t *testing.T, path string, lines int) {
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	file, err := os.Create(path)
	must(t, err)
	out, line := bufio.NewWriterSize(file, min(100*lines, 1<<20)), bytes.Repeat([]byte("wordwords "), 10)
	line[99] = '\n'
	for range lines {
		for at := 0; at < len(line); at += 10 {
			n := uint64(c.random.IntN(len(c.used))) >> c.random.IntN(20) // A few words are common, and most are rare.
			if !c.used[n] {
				c.used[n] = true
				c.distinct++
			}
			// Each half byte of the number becomes a letter.
			binary.LittleEndian.PutUint64(line[at:], (n|n>>4<<32)&0x0f0f0f0f0f0f0f0f+0x6161616161616161)
			c.wordSum += xxh3.Hash(line[at : at+9])
		}
		c.lineSum += xxh3.Hash(line[:99])
		_, _ = out.Write(line) // Flush reports it.
	}
	must(t, out.Flush())
	must(t, file.Close())
}

// drain passes each line of an output to visit, and deletes the output.
func drain(t *testing.T, dir string, visit func(line []byte)) (parts int) {
	paths, err := filepath.Glob(filepath.Join(dir, "part-*"))
	must(t, err)
	for _, path := range paths {
		file, err := os.Open(path)
		must(t, err)
		lines := bufio.NewScanner(file)
		for lines.Buffer(make([]byte, 256<<10), 0); lines.Scan(); {
			visit(lines.Bytes())
		}
		must(t, lines.Err())
		must(t, file.Close())
	}
	must(t, os.RemoveAll(dir))
	return len(paths)
}

func (c *corpus) checkSorted(t *testing.T, dir string) (parts int) {
	var sum uint64
	var last []byte
	parts = drain(t, dir, func(line []byte) {
		if bytes.Compare(last, line) > 0 {
			t.Fatalf("%s comes after %s", line, last)
		}
		sum, last = sum+xxh3.Hash(line), append(last[:0], line...)
	})
	if sum != c.lineSum {
		t.Error("the sorted lines are not those of the input")
	}
	return parts
}

func (c *corpus) checkCounted(t *testing.T, dir string) {
	var sum uint64
	distinct := 0
	drain(t, dir, func(line []byte) {
		word, text, _ := bytes.Cut(line, []byte("\t"))
		count, _ := strconv.ParseUint(string(text), 10, 64)
		sum, distinct = sum+count*xxh3.Hash(word), distinct+1
	})
	if sum != c.wordSum || distinct != c.distinct {
		t.Errorf("the counts are wrong: %d words, want %d", distinct, c.distinct)
	}
}

// measure runs a command that must succeed, logs what it took, and returns its peak memory in MiB.
func (r rig) measure(line string) (resident int64) {
	cmd, start := r.command(line), time.Now()
	if output, err := cmd.CombinedOutput(); err != nil {
		r.t.Fatalf("%s: %v\n%s", line, err, output)
	}
	state := cmd.ProcessState
	resident = state.SysUsage().(*syscall.Rusage).Maxrss >> 10
	r.t.Logf("%s: %.1f s (user %.1f, system %.1f), %d MiB", line, time.Since(start).Seconds(), state.UserTime().Seconds(), state.SystemTime().Seconds(), resident)
	return resident
}

func TestLargeInputInLittleMemory(t *testing.T) {
	r := newRig(t, map[string]string{conf.ExecutorMemory.Key: fmt.Sprint(*scaleBudget, "m"), conf.JobTracker.Key: "local[2]"})
	c := newCorpus(*scaleMB * 2000)
	c.write(t, r.home+"/in", *scaleMB*10_000)
	// The budget, its room for garbage, and the program itself.
	most := *scaleBudget + max(*scaleBudget/2, 128) + 96
	resident := r.measure("millrace example sort in out")
	c.checkSorted(t, r.home+"/out")
	resident = max(resident, r.measure("millrace example wordcount in out"))
	c.checkCounted(t, r.home+"/out")
	var own syscall.Rusage // Linux starts a child's peak from its parent's.
	must(t, syscall.Getrusage(syscall.RUSAGE_SELF, &own))
	if resident > max(most, own.Maxrss>>10) {
		t.Errorf("%d MiB were resident, want at most %d", resident, most)
	}
}

func TestManySmallFiles(t *testing.T) {
	r, c := newRig(t, nil), newCorpus(50_000)
	for i := range *scaleFiles {
		c.write(t, fmt.Sprintf("%s/in/%d.txt", r.home, i), i%4*7) // One in four is empty.
	}
	r.measure("millrace example wordcount in out")
	c.checkCounted(t, r.home+"/out")
}

func TestWideShuffle(t *testing.T) {
	r, c := newCluster(t, "127.0.0.1\n127.0.0.2\n127.0.0.3\n", nil), newCorpus(1<<20)
	const linesPerMap = 1000
	c.write(t, r.home+"/in", *scaleTasks*linesPerMap)
	r.run("millrace cluster start mapred", 0)
	r.measure(fmt.Sprintf("millrace example sort -fs file:/// -D mapreduce.input.fileinputformat.split.maxsize=%d -D mapreduce.job.reduces=%d in out",
		100*linesPerMap, *scaleTasks))
	if parts := c.checkSorted(t, r.home+"/out"); parts != *scaleTasks {
		t.Errorf("%d parts, want %d", parts, *scaleTasks)
	}
}
