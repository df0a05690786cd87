package fsshell

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"strconv"
	"time"

	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/compress"
	"github.com/millrace-project/millrace/internal/fscopy"
	"github.com/millrace-project/millrace/mapreduce/format/seqfile"
)

// glimpse is how much head and tail print.
const glimpse = 1024

// reading turns a function of an open file into one of an item.
func (s *shell) reading(use func(item, dfs.Reader) error) func(item) error {
	return filesOnly(func(it item) error {
		r, err := it.fsys.Open(s.ctx, it.Name)
		if err != nil {
			return err
		}
		defer r.Close()
		return use(it, r)
	})
}

func (s *shell) print(r io.Reader) error { return fscopy.Copy(s.ctx, s.out, r, func(int64) {}) }

func (s *shell) cat(args []string) error {
	return s.each(s.sources(s.conf, args), s.reading(func(_ item, r dfs.Reader) error { return s.print(r) }))
}

func (s *shell) head(args []string) error {
	return s.each(s.sources(s.conf, args), s.reading(func(_ item, r dfs.Reader) error { return s.print(io.LimitReader(r, glimpse)) }))
}

func (s *shell) tail(args []string) error {
	millis, err := strconv.Atoi(cmp.Or(s.flags["s"], "5000"))
	if err != nil || millis <= 0 {
		return usagef("-s wants a number of milliseconds")
	}
	return s.each(s.sources(s.conf, args), func(it item) error {
		offset := int64(-1)
		printNew := s.reading(func(_ item, r dfs.Reader) error {
			end, err := r.Seek(0, io.SeekEnd)
			if err != nil {
				return err
			}
			if offset < 0 || offset > end {
				offset = max(0, end-glimpse)
			}
			news := io.NewSectionReader(r, offset, end-offset)
			offset = end
			return s.print(news)
		})
		for {
			if err := cmp.Or(printNew(it), s.out.Flush()); err != nil || !s.has("f") {
				return err
			}
			if err := s.pause(time.Duration(millis) * time.Millisecond); err != nil {
				return err
			}
		}
	})
}

// pause shows what has been printed so far, and waits.
func (s *shell) pause(d time.Duration) error {
	if err := s.out.Flush(); err != nil {
		return err
	}
	select {
	case <-s.ctx.Done():
	case <-time.After(d):
	}
	return s.ctx.Err()
}

func (s *shell) text(args []string) error {
	return s.each(s.sources(s.conf, args), s.reading(func(it item, r dfs.Reader) error {
		if err := s.decode(it.Name, bufio.NewReaderSize(r, 64<<10)); err != nil {
			return it.refuse(err)
		}
		return nil
	}))
}

func (s *shell) decode(name string, r *bufio.Reader) error {
	magic, err := r.Peek(4)
	switch {
	case err != nil && err != io.EOF:
		return err
	case len(magic) == 0:
		return nil
	case len(magic) == 4 && string(magic[:3]) == seqfile.Magic && magic[3] < '\t': // A version, and no text.
		return seqfile.WalkText(r, func(key, value string) error {
			_, err := s.out.WriteString(key + "\t" + value + "\n")
			return cmp.Or(err, s.ctx.Err())
		})
	case string(magic) == "Obj\x01":
		return phrase("Avro files cannot be shown as text")
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		name += ".gz"
	}
	codec, compressed := compress.ForFile(name)
	if !compressed {
		return s.print(r)
	}
	plain := codec.NewReader(r)
	defer plain.Close()
	return s.print(plain)
}
