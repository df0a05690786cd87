package namespace

import (
	"slices"
	"strings"

	"github.com/millrace-project/millrace/internal/hdfswire"
)

// Hadoop's limits.
const (
	maxPathLength = 8000
	maxPathDepth  = 1000
	maxNameLength = 255
)

// An Access is a set of permission bits.
type Access uint16

// The permission bits.
const (
	Execute Access = 1 << iota
	Write
	Read
)

const (
	stickyBit = 0o1000
	modeMask  = 0o1777
)

func (a Access) String() string {
	return [...]string{"NONE", "EXECUTE", "WRITE", "WRITE_EXECUTE", "READ", "READ_EXECUTE", "READ_WRITE", "ALL"}[a&7]
}

// A User is whoever a request is checked against.
type User struct {
	Name   string
	Groups []string
	Super  bool
}

// Check returns an error unless u has that access to n.
func (u User) Check(n *Inode, want Access) error {
	bits := Access(n.Mode)
	if u.Name == n.Owner {
		bits >>= 6
	} else if slices.Contains(u.Groups, n.Group) {
		bits >>= 3
	}
	if u.Super || bits&want == want {
		return nil
	}
	return hdfswire.AccessDenied.Errorf("Permission denied: user=%s, access=%s, inode=%q:%s:%s:%04o", u.Name, want, n.Path(), n.Owner, n.Group, n.Mode)
}

func (u User) checkOwner(n *Inode) error {
	if u.Super || u.Name == n.Owner {
		return nil
	}
	return hdfswire.AccessDenied.Errorf("Permission denied: user=%s is not the owner of inode=%s", u.Name, n.Path())
}

// checkRemove returns an error unless u may take n out of its directory.
func (u User) checkRemove(n *Inode) error {
	if err := u.Check(n.parent, Write); err != nil {
		return err
	}
	if n.parent.Mode&stickyBit != 0 && !u.Super && u.Name != n.Owner && u.Name != n.parent.Owner {
		return hdfswire.AccessDenied.Errorf("Permission denied by sticky bit: user=%s, path=%q:%s", u.Name, n.Path(), n.Owner)
	}
	return nil
}

// A place is as much of a path as exists.
type place struct {
	path    string
	deepest *Inode
	missing []string // The names below deepest.
}

func (p place) node() *Inode {
	if len(p.missing) > 0 {
		return nil
	}
	return p.deepest
}

func splitPath(path string) ([]string, error) {
	if len(path) > maxPathLength {
		return nil, hdfswire.InvalidPath.Errorf("Invalid path name %.100s...: it is longer than %d bytes", path, maxPathLength)
	}
	rest, absolute := strings.CutPrefix(path, "/")
	if !absolute {
		return nil, hdfswire.InvalidPath.Errorf("Invalid path name %q: it must start with /", path)
	}
	if rest = strings.TrimRight(rest, "/"); rest == "" {
		return nil, nil
	}
	names := strings.Split(rest, "/")
	if len(names) > maxPathDepth {
		return nil, hdfswire.InvalidPath.Errorf("Invalid path name %.100s...: it has more than %d levels", path, maxPathDepth)
	}
	for _, name := range names {
		if name == "" || name == "." || name == ".." || strings.ContainsAny(name, ":\x00") {
			return nil, hdfswire.InvalidPath.Errorf("Invalid path name %q: a name cannot be empty, . or .., or hold a colon or a NUL", path)
		}
	}
	return names, nil
}

// resolve follows a path as far as it exists, through directories that u may enter.
func (ns *Namespace) resolve(u User, path string) (place, error) {
	names, err := splitPath(path)
	if err != nil {
		return place{}, err
	}
	at := ns.root
	for ; len(names) > 0 && at.IsDir(); names = names[1:] {
		if err := u.Check(at, Execute); err != nil {
			return place{}, err
		}
		child, found := at.children.Get(names[0])
		if !found {
			break
		}
		at = child
	}
	return place{path, at, names}, nil
}

// Lookup returns the inode at path, or nil if there is none.
func (ns *Namespace) Lookup(u User, path string) (*Inode, error) {
	p, err := ns.resolve(u, path)
	return p.node(), err
}

// Find returns the inode at path if it exists and u has that access to it.
func (ns *Namespace) Find(u User, path string, want Access) (*Inode, error) {
	n, err := ns.Lookup(u, path)
	if err != nil {
		return nil, err
	} else if n == nil {
		return nil, hdfswire.FileNotFound.Errorf("File does not exist: %s", path)
	}
	return n, u.Check(n, want)
}

// FindFile is Find for what must be a file.
func (ns *Namespace) FindFile(u User, path string, want Access) (*Inode, error) {
	n, err := ns.Find(u, path, want)
	if err == nil && n.IsDir() {
		return nil, hdfswire.FileNotFound.Errorf("Path is not a file: %s", path)
	}
	return n, err
}

// checkCreate returns an error unless u may make the missing part of p.
func (p place) checkCreate(u User, parents bool) error {
	if !p.deepest.IsDir() {
		return hdfswire.ParentNotDirectory.Errorf("Parent path is not a directory: %s", p.deepest.Path())
	}
	if err := u.Check(p.deepest, Write); err != nil {
		return err
	}
	if len(p.missing) > 1 && !parents {
		return hdfswire.FileNotFound.Errorf("Parent directory doesn't exist: %s", p.path)
	}
	for _, name := range p.missing {
		if len(name) > maxNameLength {
			return hdfswire.InvalidPath.Errorf("Invalid path name %s: a name is longer than %d bytes", p.path, maxNameLength)
		} else if name == ".snapshot" {
			return hdfswire.IllegalArgument.Errorf("%s: the name .snapshot is reserved", p.path)
		}
	}
	return nil
}
