package web

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"path"
	"time"

	"github.com/millrace-project/millrace/dfs"
)

const previewSize = 32 << 10

// A listing is a page of a directory, or the start of a file.
type listing struct {
	entry
	// User is who was reading.
	User    string
	Entries []entry `json:",omitempty"`
	Total   int
	Blocks  []dfs.Block `json:",omitempty"`
	Preview string      `json:",omitempty"`
	Binary  bool
}

type entry struct {
	Path, Mode, Owner, Group string
	IsDir                    bool
	Size                     int64
	Replication              int
	Modified                 time.Time
}

func entryOf(info dfs.Info) entry {
	return entry{info.Name, info.Mode.String(), info.Owner, info.Group, info.IsDir(), info.Size, info.Replication, info.ModTime}
}

func (s *Site) files(r *http.Request) (listing, error) {
	n := numbers{r: r}
	offset, limit := n.get("offset", 0, anyNumber), n.get("limit", 200, 10_000)
	// The store comes from the settings alone, so that a path cannot name another.
	fsys, _, err := dfs.Resolve(r.Context(), s.Files, "/")
	if err = cmp.Or(n.err, err); err != nil {
		return listing{}, err
	}
	info, err := fsys.Stat(r.Context(), path.Clean("/"+r.URL.Query().Get("path")))
	if err != nil {
		return listing{}, err
	}
	l := listing{entry: entryOf(info), User: dfs.User(s.Files)}
	if info.IsDir() {
		all, err := fsys.List(r.Context(), info.Name)
		for _, child := range all[min(offset, len(all)):min(offset+limit, len(all))] {
			l.Entries = append(l.Entries, entryOf(child))
		}
		l.Total = len(all)
		return l, err
	}
	if info, err = dfs.Locate(r.Context(), fsys, info); err != nil {
		return l, err
	}
	l.Blocks, l.Total = info.Blocks[min(offset, len(info.Blocks)):min(offset+limit, len(info.Blocks))], len(info.Blocks)
	file, err := fsys.Open(r.Context(), info.Name)
	if err != nil {
		return l, err
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, previewSize))
	if err != nil {
		l.Preview = "The file cannot be read: " + err.Error() // Its blocks may say why.
	} else if l.Binary = bytes.IndexByte(start, 0) >= 0; !l.Binary {
		l.Preview = string(start)
	}
	return l, nil
}
