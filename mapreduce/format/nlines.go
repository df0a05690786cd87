package format

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/lines"
	"github.com/millrace-project/millrace/mapreduce"
)

// NLines is [Text] with n lines for each task, for inputs in which a line stands for much
// work. The driver reads the files once to find the lines, so they should be small.
func NLines(n int, paths ...string) mapreduce.Input[string] {
	return nLines{files[string]{decoder: textFromLine{}, paths: slices.Clone(paths)}, n}
}

type nLines struct {
	files[string]
	n int
}

func (in nLines) Splits(d *mapreduce.Driver, _ int) ([]mapreduce.Split, error) {
	if in.n < 1 {
		return nil, fmt.Errorf("the number of lines for each task is %d, and must be at least 1", in.n)
	}
	found, err := list(d.Context(), d.Conf(), in.paths)
	if err != nil {
		return nil, err
	}
	var splits []mapreduce.Split
	for _, f := range found {
		starts, err := everyNthLine(d.Context(), d.Conf(), f, in.n)
		if err != nil {
			return nil, err
		}
		for i := 1; i < len(starts); i++ {
			r := f.part(starts[i-1], starts[i]-starts[i-1])
			splits = append(splits, mapreduce.Split{Files: []mapreduce.FileRange{r}, Size: r.Length})
		}
	}
	return splits, nil
}

// everyNthLine returns where in the file's text every nth line starts, and where the text ends.
func everyNthLine(ctx context.Context, c *conf.Conf, in inputFile, n int) ([]int64, error) {
	f, err := open(ctx, c, in.part(0, in.Size), Traits{})
	if err != nil {
		return nil, err
	}
	defer f.close()
	var starts []int64
	var end int64
	s := f.Lines("")
	for i := 0; ; i++ {
		line, ok := s.Next()
		if !ok {
			return append(starts, end), f.locate(s.Err())
		}
		if i%n == 0 {
			starts = append(starts, s.Offset())
		}
		end = s.Offset() + int64(len(line)+len(s.Ending(line)))
	}
}

// textFromLine reads ranges that hold whole lines and are measured in the file's text, so
// that compressed files can be shared out too.
type textFromLine struct{}

func (textFromLine) Traits() (Traits, error) { return Traits{}, nil }

func (textFromLine) Decode(t *mapreduce.Task, f *File, emit func(string)) error {
	if err := f.sniff(); err != nil {
		return err
	}
	r := io.LimitReader(f.textFrom(f.Start), f.End-f.Start)
	return emitLines(t, &Scanner{file: f, s: lines.NewScanner(r, lines.Options{Offset: f.Start, Limit: f.RecordLimit()})}, emit)
}
