package artifact

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

var (
	// ErrBadArchive marks a fault in an archive, as opposed to one in the disk it is unpacked to.
	ErrBadArchive      = errors.New("bad archive")
	errLinkedDirectory = errors.New("it is a link to a directory; ship an archive instead")
)

// Place puts a copy of the source in dir, so that tasks can change neither the user's file
// nor a cached one. A file is made executable, in case it is a streaming job's script.
func (s Source) Place(dir string) error {
	file, err := os.Open(s.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	if s.Archive {
		dir = filepath.Join(dir, s.Name)
		if err := os.Mkdir(dir, 0o700); err != nil {
			return err
		}
	}
	// A Root refuses every path that leads out of it, through a link or otherwise.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if !s.Archive {
		return writeFile(root, s.Name, 0o700, file)
	}
	if err := unpack(root, file); err != nil {
		return fmt.Errorf("unpack %s: %w", s.Name, err)
	}
	return nil
}

func unpack(root *os.Root, file *os.File) error {
	r := bufio.NewReader(file)
	magic, _ := r.Peek(2)
	switch {
	case bytes.Equal(magic, []byte("\x1f\x8b")):
		plain, err := gzip.NewReader(r)
		if err != nil {
			return bad(err)
		}
		if err := unpackTar(root, plain); err != nil {
			return err
		}
		_, err = io.Copy(io.Discard, plain) // The checksum is at the end.
		return bad(err)
	case bytes.Equal(magic, []byte("PK")):
		info, err := file.Stat()
		if err != nil {
			return err
		}
		if archive, err := zip.NewReader(file, info.Size()); err == nil {
			return unpackZip(root, archive)
		}
	case len(magic) == 0:
		return bad(errors.New("the file is empty"))
	}
	return unpackTar(root, r)
}

func bad(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrBadArchive, err)
}

func unpackTar(root *os.Root, r io.Reader) error {
	archive := tar.NewReader(r)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return bad(fmt.Errorf("not a whole .zip, .jar, .tar, .tar.gz or .tgz file: %w", err))
		}
		if header.Typeflag != tar.TypeXGlobalHeader {
			if err := extract(root, header.Name, header.FileInfo().Mode(), header.Linkname, archive); err != nil {
				return err
			}
		}
	}
}

func unpackZip(root *os.Root, archive *zip.Reader) error {
	for _, entry := range archive.File {
		r, err := entry.Open()
		if err != nil {
			return bad(err)
		}
		var link []byte
		if entry.Mode()&fs.ModeSymlink != 0 {
			if link, err = io.ReadAll(io.LimitReader(r, 4096)); err != nil {
				return bad(err)
			}
		}
		if err := errors.Join(extract(root, entry.Name, entry.Mode(), string(link), r), r.Close()); err != nil {
			return err
		}
	}
	return nil
}

// extract makes one entry. Devices and pipes are left out.
func extract(root *os.Root, name string, mode fs.FileMode, link string, content io.Reader) error {
	if !filepath.IsLocal(name) {
		return bad(fmt.Errorf("entry %q lies outside the archive's directory", name))
	}
	name = filepath.Clean(name)
	if mode.IsDir() {
		return root.MkdirAll(name, 0o700)
	}
	if err := root.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	_ = root.Remove(name) // A later entry replaces an earlier one.
	switch {
	case mode&fs.ModeSymlink != 0:
		return root.Symlink(link, name)
	case link != "":
		return root.Link(link, name)
	case mode.IsRegular():
		return writeFile(root, name, mode.Perm()|0o600, content)
	}
	return nil
}

func writeFile(root *os.Root, name string, perm fs.FileMode, content io.Reader) error {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
