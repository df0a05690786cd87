package format_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
)

type request struct{ Method, URL string }

// accessLog is a format whose lines are a method, a space and a URL.
type accessLog struct{}

func (accessLog) Traits() (format.Traits, error) { return format.Traits{Splittable: true}, nil }

func (accessLog) Decode(t *mapreduce.Task, f *format.File, emit func(request)) error {
	lines := f.Lines("")
	for line, ok := lines.Next(); ok; line, ok = lines.Next() {
		t.SetPosition(f.Name, lines.Offset())
		if method, url, found := strings.Cut(line, " "); found {
			emit(request{method, url})
		} else if err := f.Reject(lines.Offset(), fmt.Errorf("%q has no URL", line)); err != nil {
			return err
		}
	}
	return lines.Err()
}

func ExampleFiles() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	check(os.WriteFile(filepath.Join(dir, "a.log"), []byte("GET /\nPUT /x\n"), 0o644))
	c, err := conf.New(map[string]string{conf.StateDir.Key: dir})
	check(err)
	d, err := mapreduce.Open(context.Background(), c)
	check(err)
	defer d.Close()

	requests, _, err := mapreduce.Copy(format.Files(accessLog{}, dir+"/*.log")).Collect(d)
	check(err)
	fmt.Println(requests)
	// Output: [{GET /} {PUT /x}]
}
