package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/fspath"
)

// An uploader publishes in an object store, by completing the winners' uploads and then
// deleting the old objects that they did not replace.
type uploader struct {
	*workspace
	store dfs.ObjectStore
}

// noteLine records a pending upload, so that clean-up aborts this job's and nobody else's.
const noteLine = "upload %q %q\n"

func startUpload(ctx context.Context, store dfs.ObjectStore, name, note string) (dfs.Writer, error) {
	w, err := store.StartUpload(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := dfs.WriteFile(ctx, store, note, fmt.Appendf(nil, noteLine, name, w.Upload().ID)); err != nil {
		w.Abort()
		return nil, err
	}
	return w, nil
}

func (u uploader) prepare(ctx context.Context, j *Job, files []File) ([]step, error) {
	var steps []step
	written := map[string]bool{}
	holdsFile := map[string]bool{} // For each directory that the job wrote in or below.
	for _, f := range files {
		steps = append(steps, step{verb: publish, name: f.Name, upload: f.Upload})
		written[f.Name] = true
		holdsFile[path.Dir(f.Name)] = true
		for dir := path.Dir(f.Name); dir != "."; dir = path.Dir(dir) {
			if !holdsFile[dir] {
				holdsFile[dir] = false
			}
		}
	}
	objects, err := u.store.Objects(ctx, u.name)
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		name := strings.TrimPrefix(object, u.prefix())
		if name == "" || name == successName || fspath.Within(name, workspaceName) {
			continue
		}
		replaced := j.mode == Overwrite || j.mode == ReplaceDirs && path.Dir(name) == "." && holdsFile["."]
		_, clashes := holdsFile[name]
		for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
			replaced = replaced || j.mode == ReplaceDirs && holdsFile[dir]
			clashes = clashes || written[dir]
		}
		switch {
		case !replaced && (clashes || written[name]):
			return nil, inTheWay(name)
		case replaced && written[name]:
			if err := checkSpared(j.inputs, object); err != nil {
				return nil, err
			}
		case replaced:
			steps = append(steps, step{verb: retire, name: name})
		}
	}
	return steps, nil
}

// prefix is for object names, which path.Join would change if they were markers or unclean.
func (u uploader) prefix() string { return strings.TrimSuffix(u.name, "/") + "/" }

func (u uploader) record(ctx context.Context, m manifest) error {
	return dfs.WriteFile(ctx, u.store, path.Join(u.dir, manifestName), m.encode())
}

func (u uploader) apply(ctx context.Context, m manifest) error {
	var uploads []dfs.Upload
	var retired []string
	for _, s := range m.steps {
		if s.upload.Name = u.prefix() + s.name; s.verb == publish {
			uploads = append(uploads, s.upload)
		} else {
			retired = append(retired, s.upload.Name)
		}
	}
	success := u.prefix() + successName
	if err := u.store.DeleteObjects(ctx, []string{success}); err != nil {
		return err
	}
	if err := forEach(len(uploads), func(i int) error { return u.store.CompleteUpload(ctx, uploads[i]) }); err != nil {
		return err
	}
	if err := u.store.DeleteObjects(ctx, retired); err != nil {
		return err
	}
	if err := dfs.WriteFile(ctx, u.store, success, nil); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func (uploader) undo(context.Context, manifest) error { return errors.ErrUnsupported }

func (u uploader) discard(ctx context.Context, jobDir string, published []File) error {
	notes, err := u.store.Objects(ctx, jobDir)
	if err != nil {
		return err
	}
	completed := map[string]bool{}
	for _, f := range published {
		completed[f.Temp] = true
	}
	err = forEach(len(notes), func(i int) error {
		if completed[path.Base(notes[i])] {
			return nil
		}
		note, err := dfs.ReadFile(ctx, u.store, notes[i])
		if dfs.IsMissing(err) {
			return nil // Its attempt has just aborted it.
		} else if err != nil {
			return err
		}
		var upload dfs.Upload
		if _, err := fmt.Sscanf(string(note), noteLine, &upload.Name, &upload.ID); err != nil {
			return fmt.Errorf("%s is damaged: %w", dfs.Display(u.store, notes[i]), err)
		}
		return u.store.AbortUpload(ctx, upload)
	})
	if err != nil {
		return err
	}
	return u.store.DeleteObjects(ctx, notes)
}
