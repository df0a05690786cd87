package namenode

import (
	"path"
	"strings"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs/namenode/internal/edits"
)

// Clients move what they remove to HOME/.Trash/Current. Hadoop's layout renames that for the
// local time, as a checkpoint, and deletes a checkpoint once it is fs.trash.interval old.
const checkpointName = "060102150405"

func (s *server) emptyTrash() {
	keep := conf.TrashInterval.Get(s.Conf)
	if keep == 0 {
		return
	}
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-time.After(min(keep, time.Hour)):
		}
		for _, edit := range s.trashEdits(time.Now(), keep) {
			if _, err := s.change(call{Caller: &caller{User: superuser}}, edit); err != nil && s.ctx.Err() == nil {
				s.Log.Warn("cannot empty a trash", "path", edit.Path, "error", err)
			}
		}
	}
}

func (s *server) trashEdits(now time.Time, keep time.Duration) (due []*edits.Edit) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	homes, _ := s.ns.Lookup(superuser, conf.HomePrefix.Get(s.Conf))
	if homes == nil {
		return nil
	}
	for home := range homes.Children("") {
		trash, _ := s.ns.Lookup(superuser, path.Join(home.Path(), ".Trash"))
		if trash == nil {
			continue
		}
		for entry := range trash.Children("") {
			stamp, _, _ := strings.Cut(entry.Name, "-") // Hadoop numbers the checkpoints of one second.
			if entry.Name == "Current" {
				rename := &edits.Rename{To: path.Join(trash.Path(), now.Format(checkpointName)), Exact: true}
				due = append(due, &edits.Edit{Path: entry.Path(), Change: &edits.Edit_Rename{Rename: rename}})
			} else if made, err := time.ParseInLocation(checkpointName, stamp, time.Local); err == nil && now.Sub(made) > keep {
				due = append(due, &edits.Edit{Path: entry.Path(), Change: &edits.Edit_Delete{Delete: &edits.Delete{Recursive: true}}})
			}
		}
	}
	return due
}
