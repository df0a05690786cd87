// Package artifact handles the files that travel with a program: its executable, and what
// -files and -archives name. On a cluster they are known by the hash of their content.
package artifact

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
)

// A Source is a file on the submitting machine, and what tasks are to find in its place.
type Source struct {
	Path string
	// Name is its name in the tasks' directory.
	Name string
	// Archive says that Name is a directory, with the file's unpacked content.
	Archive bool
}

// Sources lists what -files and -archives name. Those that are not plain local files are first copied to tempDir.
func Sources(ctx context.Context, c *conf.Conf, tempDir string) ([]Source, error) {
	var sources []Source
	taken := map[string]string{}
	for option, setting := range []conf.Setting[[]string]{conf.Files, conf.Archives} {
		flag := []string{"-files", "-archives"}[option]
		for _, entry := range setting.Get(c) {
			source, err := resolve(ctx, c, entry, setting.Key == conf.Archives.Key, tempDir)
			if err != nil {
				return nil, fmt.Errorf("%s %s: %w", flag, entry, err)
			}
			if other, ok := taken[source.Name]; !ok {
				taken[source.Name] = entry
				sources = append(sources, source)
			} else if other != entry {
				return nil, fmt.Errorf("%s %s: %s is also named %s; rename one with PATH#NAME", flag, entry, other, source.Name)
			}
		}
	}
	return sources, nil
}

func resolve(ctx context.Context, c *conf.Conf, entry string, archive bool, tempDir string) (Source, error) {
	location, name := entry, ""
	if i := strings.LastIndexByte(entry, '#'); i >= 0 {
		location, name = entry[:i], entry[i+1:]
	}
	// As in Hadoop, a path without a scheme is local whatever the default file system is.
	if !strings.Contains(location, "://") && !strings.HasPrefix(location, "file:") {
		absolute, err := filepath.Abs(location)
		if err != nil {
			return Source{}, err
		}
		location = "file://" + absolute
	}
	fsys, full, err := dfs.Resolve(ctx, c, location)
	if err != nil {
		return Source{}, err
	}
	if name == "" {
		name = path.Base(full)
	}
	if !filepath.IsLocal(name) || name != filepath.Base(name) || name == "." {
		return Source{}, fmt.Errorf("%q is not a plain file name", name)
	}
	info, err := fsys.Stat(ctx, full)
	if err != nil {
		return Source{}, err
	}
	source := Source{Path: full, Name: name, Archive: archive || info.IsDir()}
	if dfs.IsLocal(fsys) && info.Mode.IsRegular() {
		return source, nil
	}
	temp, err := os.CreateTemp(tempDir, "artifact-")
	if err != nil {
		return Source{}, err
	}
	defer temp.Close()
	if source.Path = temp.Name(); info.IsDir() {
		err = pack(ctx, fsys, info, temp)
	} else {
		err = copyFrom(ctx, fsys, full, temp)
	}
	if err != nil {
		return Source{}, err
	}
	return source, temp.Close()
}

func copyFrom(ctx context.Context, fsys dfs.FS, name string, w io.Writer) error {
	r, err := fsys.Open(ctx, name)
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = io.Copy(w, r)
	return err
}

// pack writes a directory as a tar file. It has no times, so equal content has an equal hash.
func pack(ctx context.Context, fsys dfs.FS, dir dfs.Info, w io.Writer) error {
	archive := tar.NewWriter(w)
	err := dfs.Walk(ctx, fsys, dir, func(info dfs.Info) error {
		header := &tar.Header{Name: "." + strings.TrimPrefix(info.Name, dir.Name), Mode: int64(info.Mode.Perm())}
		switch {
		case info.IsDir() && info.Link && info.Name != dir.Name:
			return &fs.PathError{Op: "pack", Path: info.Name, Err: errLinkedDirectory}
		case info.IsDir():
			header.Typeflag = tar.TypeDir
			return archive.WriteHeader(header)
		case !info.Mode.IsRegular():
			return nil
		}
		header.Size = info.Size
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		return copyFrom(ctx, fsys, info.Name, archive)
	})
	if err != nil {
		return err
	}
	return archive.Close()
}
