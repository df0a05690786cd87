package format_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/millrace-project/millrace/internal/compress"
	ft "github.com/millrace-project/millrace/internal/formattest"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
	"github.com/millrace-project/millrace/mapreduce/mrtest"
)

type pair = mapreduce.Pair[string, string]

const bom = "\ufeff"

func packed(t *testing.T, name, plain string) string {
	t.Helper()
	codec, err := compress.ByName(name)
	ft.Must(t, err)
	var b bytes.Buffer
	w := codec.NewWriter(&b)
	_, err = w.Write([]byte(plain))
	ft.Must(t, err)
	ft.Must(t, w.Close())
	return b.String()
}

func TestEverySplitSizeGivesTheSameRecords(t *testing.T) {
	lineEnd := regexp.MustCompile("\r\n|\r|\n")
	pieces := []string{"a", "b", "aa", "é", "\n", "\n", "\r", "\r\n", "<", ">", "<>", bom}
	for _, delimiter := range []string{"", "<>", "aab", "aa", "\r\n", "\n\n"} {
		t.Run(fmt.Sprintf("%q", delimiter), func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, uint64(len(delimiter))))
			texts := []string{"a\r\nb\rc\nd", "a<>b<>c", "1aaab2", "xaaay", "", "\n", "\r\n\r", bom, bom + "\n", bom + "a\n" + bom + "b"}
			for range 15 {
				var text string
				for range random.IntN(16) {
					text += pieces[random.IntN(len(pieces))]
				}
				texts = append(texts, text)
			}
			files, largest := map[string]string{}, 0
			var want []string
			for i, text := range texts {
				files[fmt.Sprintf("%03d", i)], largest = text, max(largest, len(text))
				text = strings.TrimPrefix(text, bom)
				records := strings.Split(lineEnd.ReplaceAllString(text, "\n"), "\n")
				if delimiter != "" {
					records = strings.Split(text, delimiter)
				}
				if records[len(records)-1] == "" {
					records = records[:len(records)-1]
				}
				want = append(want, records...)
			}
			ft.ExpectAtEverySplitSize(t, format.Delimited(delimiter, ft.Dir(t, files)), want, largest)
		})
	}
}

func TestWideEncodings(t *testing.T) {
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String("é😀\r\n\u0a0d\nz")
		ft.Must(t, err)
		dir := ft.Dir(t, map[string]string{"a": text, "b.gz": packed(t, "gzip", text)})
		ft.ExpectAtEverySplitSize(t, format.Text(dir), []string{"é😀", "\u0a0d", "z", "é😀", "\u0a0d", "z"}, 5)
	}
}

func TestCompressedFiles(t *testing.T) {
	for _, name := range []string{"gz", "zst", "deflate", "snappy", "lz4"} {
		whole := packed(t, name, bom+"one\ntw") + packed(t, name, "o\r\nthree")
		dir := ft.Dir(t, map[string]string{"a." + name: whole, "empty." + name: ""})
		ft.Expect(t, format.Text(dir), []string{"one", "two", "three"}, ft.SplitSize(7))
		cut := ft.File(t, "cut."+name, whole[:len(whole)-3])
		ft.ExpectError(t, format.Text(cut), []string{cut, "cut off"})
		ft.ExpectError(t, format.WholeFiles(cut), []string{cut, "cut off"})
	}
	ft.ExpectError(t, format.Text(ft.File(t, "plain.gz", "this is not compressed\n")), []string{"plain.gz", "not gzip"})
	ft.ExpectError(t, format.Text(ft.File(t, "log.1", packed(t, "gzip", "a\n"))), []string{"log.1", "must end with .gz"})
}

func TestPackedFilesAreNotLines(t *testing.T) {
	for _, bzip2 := range []string{"BZh91AY&SY\x63\x3e\xd6\xe2\x00\x00\x00\xc1\x00\x00\x10\x20\x00\x20\x00\x21\x00\x82\xb1\x77\x24\x53\x85\x09\x06\x33\xed\x6e\x20", "BZh9\x17rE8P\x90\x00\x00\x00\x00"} {
		ft.ExpectError(t, format.Text(ft.File(t, "f", bzip2)), []string{"must end with .bz2"})
	}
	for _, kind := range []tar.Format{tar.FormatUSTAR, tar.FormatPAX, tar.FormatGNU} {
		var archive strings.Builder
		w := tar.NewWriter(&archive)
		ft.Must(t, w.WriteHeader(&tar.Header{Name: "a", Format: kind}))
		ft.Must(t, w.Close())
		ft.ExpectError(t, format.Text(ft.File(t, "f.tar", archive.String())), []string{"tar archive"}, ft.SplitSize(100))
		ft.ExpectError(t, format.Text(ft.File(t, "f.tar.gz", packed(t, "gzip", archive.String()))), []string{"tar archive"})
	}
	lines := []string{"BZh9 " + strings.Repeat("x", 251) + "mustard", "a\x00b\x00"}
	ft.Expect(t, format.Text(ft.File(t, "f", strings.Join(lines, "\n"))), lines)
}

func TestLongLines(t *testing.T) {
	long := strings.Repeat("x", 3<<20)
	path := ft.File(t, "long", "a\n"+long+"\nb\n")
	ft.Expect(t, format.Text(path), []string{"a", long, "b"}, ft.SplitSize(100_000))
	const limit = "mapreduce.input.linerecordreader.line.maxlength"
	ft.ExpectError(t, format.Text(path), []string{path, "line 2 (offset 2)", limit}, limit+"=1m")
	ft.ExpectError(t, format.WholeFiles(path), []string{path, limit}, limit+"=1m")
	ft.ExpectError(t, format.WholeFiles(ft.File(t, "bomb.gz", packed(t, "gzip", long))), []string{limit}, limit+"=1m")
}

func position(t *mapreduce.Task, line string, emit func(string)) error {
	file, offset := t.Position()
	emit(fmt.Sprint(filepath.Base(file), " ", offset, " ", line, " in ", t.Partition()))
	return nil
}

func TestPositions(t *testing.T) {
	got, counters := mrtest.Collect(t, mapreduce.NewMapJob(format.Text(ft.File(t, "f", bom+"a\r\nb\nc\n")), position), ft.SplitSize(6))
	if want := []string{"f 3 a in 0", "f 6 b in 0", "f 8 c in 1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if n := counters[mapreduce.BytesRead]; n != 10 {
		t.Errorf("read %d bytes of 10", n)
	}
}

func TestNLines(t *testing.T) {
	dir := ft.Dir(t, map[string]string{"a": "1\n2\r\n3\n4\n5", "b": "", "c.gz": packed(t, "gzip", "6\n7\n8\n")})
	got, _ := mrtest.Collect(t, mapreduce.NewMapJob(format.NLines(2, dir), position))
	want := []string{"a 0 1 in 0", "a 2 2 in 0", "a 5 3 in 1", "a 7 4 in 1", "a 9 5 in 2", "c.gz 0 6 in 3", "c.gz 2 7 in 3", "c.gz 4 8 in 4"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	ft.ExpectError(t, format.NLines(0, dir), []string{"at least 1"})
}

func TestKeyValue(t *testing.T) {
	ft.Expect(t, format.KeyValue("::", ft.File(t, "f", "a::b::c\nd\n::e\n")), []pair{{Key: "a", Value: "b::c"}, {Key: "d"}, {Value: "e"}})
}

func TestWholeFiles(t *testing.T) {
	dir := ft.Dir(t, map[string]string{"a": bom + "1\r\n2", "b": "", "c.gz": packed(t, "gzip", "3\n")})
	want := []pair{{Key: dir + "/a", Value: bom + "1\r\n2"}, {Key: dir + "/b"}, {Key: dir + "/c.gz", Value: "3\n"}}
	ft.Expect(t, format.WholeFiles(dir), want, ft.SplitSize(2))
}

func TestFixedLength(t *testing.T) {
	records := []string{"a\nb", "\xef\xbb\xbf", "\x00\r\n", "xyz"}
	path := ft.Save(t, format.Fixed(3), records)
	ft.ExpectAtEverySplitSize(t, format.FixedLength(3, path), records, 12)
	ft.Expect(t, format.FixedLength(3, ft.File(t, "f.gz", packed(t, "gzip", ft.Content(t, path)))), records)
	ft.ExpectError(t, format.FixedLength(5, path), []string{"offset 10", "ends with 2 bytes"})
	counters := ft.Expect(t, format.FixedLength(11, path), []string{ft.Content(t, path)[:11]}, "millrace.input.skip.bad.records=true", ft.SplitSize(1))
	if counters[format.BadRecords] != 1 {
		t.Errorf("counted %d bad records", counters[format.BadRecords])
	}
	_, err := mapreduce.Copy(mrtest.Input("ab")).Save(mrtest.Driver(t), mapreduce.Dest{Path: t.TempDir() + "/out"}, format.Fixed(3))
	ft.Mentions(t, err, "has 2 bytes")
}

// changing appends to its file once the splits are planned.
type changing struct {
	mapreduce.Input[string]
	path string
}

func (c changing) Splits(d *mapreduce.Driver, want int) ([]mapreduce.Split, error) {
	splits, err := c.Input.Splits(d, want)
	if err != nil {
		return nil, err
	}
	return splits, os.WriteFile(c.path, []byte("a\nb\n"), 0o644)
}

func rewrite(t *mapreduce.Task, _ string, _ func(string)) error {
	file, _ := t.Position()
	return os.WriteFile(file, []byte("something else\n"), 0o644)
}

func TestChangedFileIsRefused(t *testing.T) {
	path := ft.File(t, "f", "a\n")
	ft.ExpectError(t, changing{format.Text(path), path}, []string{path, "changed after the job was planned"})
	_, _, err := mapreduce.NewMapJob(format.Text(path), rewrite).Collect(mrtest.Driver(t))
	ft.Mentions(t, err, path, "changed")
}

// paragraphs wrongly says that its files can be cut anywhere.
type paragraphs struct{}

func (paragraphs) Traits() (format.Traits, error) { return format.Traits{Splittable: true}, nil }

func (paragraphs) Decode(_ *mapreduce.Task, f *format.File, emit func(string)) error {
	s := f.Lines("\n\n")
	for line, ok := s.Next(); ok; line, ok = s.Next() {
		emit(line)
	}
	return s.Err()
}

func TestOwnFormatWithAnOverlappingDelimiter(t *testing.T) {
	ft.ExpectAtEverySplitSize(t, format.Files(paragraphs{}, ft.File(t, "f", "a\n\n\nb\n\n\n\nc")), []string{"a", "\nb", "", "c"}, 10)
}

func TestALineEndCannotSplitARowOfTSV(t *testing.T) {
	for _, value := range []string{"b\nc", "b\rc"} {
		rows := []pair{{Key: "a", Value: value}}
		_, err := mapreduce.Copy(mrtest.Input(rows...)).Save(mrtest.Driver(t), mapreduce.Dest{Path: t.TempDir() + "/out"}, format.TSV)
		ft.Mentions(t, err, "line end", "CSV")
		if got := ft.Content(t, ft.Save(t, format.Separated[pair]("\t", "\n"), rows)); got != "a\t"+value+"\n" {
			t.Errorf("Separated wrote %q", got)
		}
	}
}

func TestHundredsOfMembersLargerThanASplit(t *testing.T) {
	const bzip2 = "BZh91AY&SY\x63\x3e\xd6\xe2\x00\x00\x00\xc1\x00\x00\x10\x20\x00\x20\x00\x21\x00\x82\xb1\x77\x24\x53\x85\x09\x06\x33\xed\x6e\x20"
	for name, member := range map[string]string{"f.gz": packed(t, "gzip", "a\n"), "f.bz2": bzip2} {
		ft.Expect(t, format.Text(ft.File(t, name, strings.Repeat(member, 300))), slices.Repeat([]string{"a"}, 300), ft.SplitSize(1000))
	}
}

// elsewhere has a file that the driver finds and its tasks do not.
type elsewhere struct {
	mapreduce.Input[string]
	path string
}

func (e elsewhere) Splits(d *mapreduce.Driver, want int) ([]mapreduce.Split, error) {
	splits, err := e.Input.Splits(d, want)
	return splits, errors.Join(err, os.Remove(e.path))
}

func TestAFileThatOnlyTheDriverHasIsAnError(t *testing.T) {
	path := ft.File(t, "f", "a\n")
	ft.ExpectError(t, elsewhere{format.Text(path), path}, []string{path, "not on every host"})
}
