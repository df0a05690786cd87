package dfs

import "context"

// An ObjectStore has no directories and no atomic rename. In their place it has uploads,
// which stay invisible until they are completed.
type ObjectStore interface {
	FS
	// StartUpload begins an object. Closing the writer sends the last bytes, and leaves the
	// upload pending.
	StartUpload(ctx context.Context, name string) (UploadWriter, error)
	// CompleteUpload makes the object visible, replacing any of that name. It can be repeated.
	CompleteUpload(ctx context.Context, upload Upload) error
	// AbortUpload discards an upload if it is still pending. It needs only Name and ID.
	AbortUpload(ctx context.Context, upload Upload) error
	// Objects returns the names of all objects below dir. Markers of directories end in a slash.
	Objects(ctx context.Context, dir string) ([]string, error)
	// DeleteObjects deletes those of the named objects that exist.
	DeleteObjects(ctx context.Context, names []string) error
}

// An Upload is all that any process needs to complete an object.
type Upload struct {
	Name, ID string
	// Token is stored with the object, and tells whether this upload is the one that made it.
	Token string
	// Parts holds the parts' entity tags, in order.
	Parts []string
}

// An UploadWriter sends the bytes of an upload.
type UploadWriter interface {
	Writer
	// Upload describes the upload. Its Parts are known after Close.
	Upload() Upload
}
