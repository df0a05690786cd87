package mapreduce

import (
	"fmt"
	"strings"

	"github.com/millrace-project/millrace/internal/flow"
)

// SaveBy is [Results.Save] with each record in the subdirectory that dir chooses for it, such
// as "dt=2027-01-02" from [PartitionDir]. A task writes one file in each directory that it
// has records for, and keeps at most 16 open however many there are.
func (r Results[O]) SaveBy(d *Driver, dest Dest, dir func(O) string, format Format[O]) (Counters, error) {
	if err := flow.CheckValue[O](); err != nil {
		return nil, err
	}
	return r.save(d.engine(), dest, func(files partFiles[O]) flow.Sink {
		files.format = format
		return dirFiles[O]{files, dir}
	})
}

// PartitionDir returns the directory name "column=value", escaped as by Hive and Spark, so
// that any value is safe in a path.
func PartitionDir(column, value string) string {
	if value == "" {
		value = "__HIVE_DEFAULT_PARTITION__"
	}
	name := make([]byte, 0, len(column)+1+len(value))
	for i, part := range [...]string{column, value} {
		if i > 0 {
			name = append(name, '=')
		}
		for _, c := range []byte(part) {
			if c < ' ' || strings.IndexByte("\"#%'*/:=?\\\x7f{[]^", c) >= 0 {
				name = fmt.Appendf(name, "%%%02X", c)
			} else {
				name = append(name, c)
			}
		}
	}
	return string(name)
}

// checkName refuses a path that would leave the output, or that readers would skip.
func checkName(name string) error {
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part[0] == '.' || part[0] == '_' {
			return Permanent(fmt.Errorf("%q cannot name an output: each part must be non-empty, and start with neither . nor _", name))
		}
	}
	return nil
}

const maxOpenFiles = 16

// dirFiles is the sink that writes a file in each directory. The first few directories are
// written as their records come. Records for the others are sorted by directory, and written last.
type dirFiles[O any] struct {
	partFiles[O]
	dir func(O) string
}

func (s dirFiles[O]) Drain(t *flow.Task, partition int) []byte {
	create := func(dir string) (Encoder[O], *flow.File) {
		t.Check(checkName(dir))
		return createFile(t, dir+"/"+s.name(t), s.format)
	}
	dirOf, open := flow.Resolve(t, s.dir), map[string]Encoder[O]{}
	later := flow.Sort(t, nil, func(postpone func(string, O)) {
		s.source.Read(t, partition, func(record O) {
			dir := dirOf(record)
			encoder := open[dir]
			if encoder == nil {
				if len(open) == maxOpenFiles-1 {
					postpone(dir, record)
					return
				}
				encoder, _ = create(dir)
				open[strings.Clone(dir)] = encoder
			}
			t.Check(encoder.Encode(record))
		})
	})
	defer later.Close()
	for dir, records := range allGroups[string, O](flow.NewGroups[string](t, later.Read(0), false)) {
		encoder, file := create(dir)
		for record := range records {
			t.Check(encoder.Encode(record))
		}
		file.Close()
	}
	return nil
}
