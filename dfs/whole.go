package dfs

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os/user"
	"path"
	"strings"
	"time"
)

// WholeOptions adjust [CreateWhole].
type WholeOptions struct {
	CreateOptions
	// Replace allows a file of that name to exist, and replaces it.
	Replace bool
	// Like, if set, gives the new file its times, permissions and owner, as [CopyAttributes] does.
	Like *Info
}

// draftSuffix ends the hidden name of a file that is not yet whole. Jobs skip hidden files.
const draftSuffix = "._COPYING_"

// CreateWhole is Create for a file that appears under its name only when Close succeeds.
// If the process is killed, it may leave a hidden file that [IsDraft] recognises.
func CreateWhole(ctx context.Context, fsys FS, name string, options WholeOptions) (Writer, error) {
	if store, ok := fsys.(*s3FS); ok {
		w := store.newWriter(ctx, name)
		w.replace = options.Replace
		return w, nil
	}
	// The draft's name has a fixed length, as the file's own may be as long as is allowed.
	draft := path.Join(path.Dir(name), "."+rand.Text()[:12]+draftSuffix)
	w, err := fsys.Create(ctx, draft, options.CreateOptions)
	if err != nil {
		return nil, pathError("create", Display(fsys, name), err)
	}
	whole := &wholeWriter{Writer: w, ctx: ctx, fsys: fsys, draft: draft, name: name, options: options}
	// A private file's bytes must not be open to others while they are being copied.
	if editor, ok := fsys.(Editor); ok && options.Like != nil {
		if err := editor.Chmod(ctx, draft, options.Like.Mode.Perm()|0o600); err != nil {
			whole.Abort()
			return nil, err
		}
	}
	return whole, nil
}

// IsDraft reports whether a file is one that [CreateWhole] has not finished.
func IsDraft(info Info) bool {
	return !info.IsDir() && strings.HasPrefix(info.Base(), ".") && strings.HasSuffix(info.Name, draftSuffix)
}

type wholeWriter struct {
	Writer
	ctx         context.Context
	fsys        FS
	draft, name string
	options     WholeOptions
	closed      bool
}

func (w *wholeWriter) Close() error {
	err := w.Writer.Close()
	if w.closed = err == nil; err == nil && w.options.Like != nil {
		err = CopyAttributes(w.ctx, w.fsys, w.draft, *w.options.Like)
	}
	if err != nil {
		return err
	}
	if w.options.Replace {
		err = Replace(w.ctx, w.fsys, w.draft, w.name)
	} else {
		err = w.fsys.Rename(w.ctx, w.draft, w.name)
	}
	if w.closed = err != nil; err == nil && w.options.Durable {
		err = SyncDir(w.fsys, path.Dir(w.name))
	}
	return err
}

func (w *wholeWriter) Abort() {
	w.Writer.Abort()
	if w.closed {
		w.closed = false
		discard(w.ctx, w.fsys, w.draft)
	}
}

// CopyAttributes gives name the times and permissions of like, in a store that keeps them.
// It gives the owner and group too, where they are known and the caller has the right.
func CopyAttributes(ctx context.Context, fsys FS, name string, like Info) error {
	editor, ok := fsys.(Editor)
	if !ok {
		return nil
	}
	if like.IsDir() {
		like.AccessTime = time.Time{} // HDFS keeps none for directories.
	}
	if err := editor.SetTimes(ctx, name, like.ModTime, like.AccessTime); err != nil {
		return err
	}
	if err := editor.Chmod(ctx, name, like.Mode&(fs.ModePerm|fs.ModeSticky)); err != nil || like.Owner == "" {
		return err
	}
	err := editor.Chown(ctx, name, like.Owner, like.Group)
	_, noUser := errors.AsType[user.UnknownUserError](err)
	_, noGroup := errors.AsType[user.UnknownGroupError](err)
	if noUser || noGroup || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}
