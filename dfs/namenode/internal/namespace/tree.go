package namespace

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/dfs/namenode/internal/edits"
	"github.com/millrace-project/millrace/internal/hdfswire"
)

// ErrDeclined is the outcome that the protocol gives as false, and not as an exception.
var ErrDeclined = errors.New("nothing was changed")

func (ns *Namespace) mkdirs(r request, m *edits.Mkdirs) error {
	p, err := ns.resolve(r.user, r.Path)
	if err != nil {
		return err
	}
	if n := p.node(); n != nil {
		if !n.IsDir() {
			return hdfswire.AlreadyExists.Errorf("Path is not a directory: %s", r.Path)
		}
		return nil
	}
	if err := p.checkCreate(r.user, m.CreateParents); err != nil {
		return err
	}
	ns.add(r, p, m.Mode).children = new(children)
	return nil
}

// add makes the missing part of p, and returns its last inode as a file.
func (ns *Namespace) add(r request, p place, mode uint32) *Inode {
	dir, last := p.deepest, len(p.missing)-1
	owner := Ownership{r.User, dir.Group}
	for _, name := range p.missing[:last] {
		// As in Hadoop, implied directories take their parent's mode, and their owner can always use them.
		child := ns.newInode(name, owner, uint32(dir.Mode)|0o300, r.Time)
		child.children = new(children)
		dir.attach(child, r.Time)
		dir = child
	}
	n := ns.newInode(p.missing[last], owner, mode, r.Time)
	dir.attach(n, r.Time)
	return n
}

func (ns *Namespace) delete(r request, d *edits.Delete) error {
	n, err := ns.Lookup(r.user, r.Path)
	if err != nil {
		return err
	} else if n == nil || n == ns.root {
		return ErrDeclined
	}
	if err := r.user.checkRemove(n); err != nil {
		return err
	}
	if n.ChildCount() > 0 && !d.Recursive {
		return hdfswire.NotEmpty.Errorf("`%s is non empty': Directory is not empty", r.Path)
	}
	if !r.user.Super {
		for below := range n.Walk() {
			if below.ChildCount() > 0 {
				err = r.user.Check(below, Read|Write|Execute)
			}
			if err == nil {
				err = r.user.checkRemove(below)
			}
			if err != nil {
				return err
			}
		}
	}
	ns.destroy(n, r.Time)
	return nil
}

func (ns *Namespace) rename(r request, m *edits.Rename) error {
	err := ns.move(r, m)
	if class := hdfswire.ClassOf(err); err != nil && !m.Exact && class != hdfswire.AccessDenied && class != hdfswire.InvalidPath {
		return ErrDeclined
	}
	return err
}

func (ns *Namespace) move(r request, m *edits.Rename) error {
	n, err := ns.Find(r.user, r.Path, 0)
	if err != nil {
		return err
	} else if n == ns.root {
		return errors.New("rename source cannot be the root")
	}
	to, err := ns.resolve(r.user, m.To)
	if dir := to.node(); err == nil && !m.Exact && dir != nil && dir.IsDir() {
		to, err = ns.resolve(r.user, strings.TrimRight(m.To, "/")+"/"+n.Name)
	}
	if err != nil {
		return err
	}
	if err := r.user.checkRemove(n); err != nil {
		return err
	}
	old := to.node()
	switch {
	case old == n && !m.Exact:
		return nil
	case old == n:
		return hdfswire.AlreadyExists.Errorf("The source %s and destination %s are the same", r.Path, m.To)
	case to.deepest.within(n):
		return fmt.Errorf("rename destination %s is below the source %s", m.To, r.Path)
	case old == ns.root:
		return errors.New("rename destination cannot be the root")
	case old == nil:
		err = to.checkCreate(r.user, false)
	case old.IsDir() != n.IsDir():
		return fmt.Errorf("source %s and destination %s must both be directories, or both be files", r.Path, m.To)
	case !m.Overwrite:
		return hdfswire.AlreadyExists.Errorf("rename destination %s already exists", m.To)
	case old.ChildCount() > 0:
		return fmt.Errorf("rename destination directory is not empty: %s", m.To)
	default:
		err = r.user.checkRemove(old)
	}
	if err != nil {
		return err
	}
	if old != nil {
		to = place{deepest: old.parent, missing: []string{old.Name}}
		ns.destroy(old, r.Time)
	}
	n.detach(r.Time)
	n.Name = strings.Clone(to.missing[0])
	to.deepest.attach(n, r.Time)
	return nil
}

// concat moves the blocks of the sources to the end of the target, and removes the sources.
func (ns *Namespace) concat(r request, c *edits.Concat) error {
	target, err := ns.FindFile(r.user, r.Path, Write)
	if err != nil {
		return err
	} else if target.Lease != nil {
		return hdfswire.IllegalArgument.Errorf("concat: target file %s is open for writing", r.Path)
	} else if len(c.Sources) == 0 {
		return hdfswire.IllegalArgument.Errorf("concat: no source files were given")
	}
	sources := make([]*Inode, len(c.Sources))
	seen := map[*Inode]bool{target: true}
	for i, path := range c.Sources {
		source, err := ns.FindFile(r.user, path, Read)
		switch {
		case err != nil:
			return err
		case seen[source]:
			return hdfswire.IllegalArgument.Errorf("concat: %s is named twice", path)
		case source.parent != target.parent:
			return hdfswire.IllegalArgument.Errorf("concat: source file %s is not in the same directory as the target %s", path, r.Path)
		case source.Lease != nil:
			return hdfswire.IllegalArgument.Errorf("concat: source file %s is open for writing", path)
		case source.BlockSize > target.BlockSize:
			return hdfswire.IllegalArgument.Errorf("concat: source file %s has a larger block size than the target %s", path, r.Path)
		}
		if err := r.user.checkRemove(source); err != nil {
			return err
		}
		sources[i], seen[source] = source, true
	}
	for _, source := range sources {
		for _, b := range source.Blocks {
			b.File = target
		}
		target.Blocks = append(target.Blocks, source.Blocks...)
		ns.changed(source.Blocks...)
		source.Blocks = nil
		ns.destroy(source, r.Time)
	}
	target.Modified = r.Time
	return nil
}

func (ns *Namespace) setMode(r request, s *edits.SetMode) error {
	n, err := ns.Find(r.user, r.Path, 0)
	if err != nil {
		return err
	}
	if err := r.user.checkOwner(n); err != nil {
		return err
	}
	n.Mode = uint16(s.Mode & modeMask)
	return nil
}

func (ns *Namespace) setOwner(r request, s *edits.SetOwner) error {
	n, err := ns.Find(r.user, r.Path, 0)
	if err != nil {
		return err
	}
	if err := r.user.checkOwner(n); err != nil {
		return err
	}
	next := *n.Ownership
	if s.Owner != "" {
		next.Owner = s.Owner
	}
	if s.Group != "" {
		next.Group = s.Group
	}
	if !r.user.Super && next.Owner != n.Owner {
		return hdfswire.AccessDenied.Errorf("User %s is not a super user (non-super user cannot change owner).", r.User)
	} else if !r.user.Super && next.Group != n.Group && !slices.Contains(r.Groups, next.Group) {
		return hdfswire.AccessDenied.Errorf("User %s does not belong to %s", r.User, next.Group)
	}
	n.Ownership = ns.intern(next)
	return nil
}

func (ns *Namespace) setTimes(r request, s *edits.SetTimes) error {
	n, err := ns.Find(r.user, r.Path, Write)
	if err != nil {
		return err
	}
	if s.Modified != -1 {
		n.Modified = s.Modified
	}
	if s.Accessed != -1 {
		n.Accessed = s.Accessed
	}
	return nil
}

func (ns *Namespace) setReplication(r request, s *edits.SetReplication) error {
	n, err := ns.FindFile(r.user, r.Path, Write)
	if hdfswire.ClassOf(err) == hdfswire.FileNotFound {
		return ErrDeclined
	} else if err != nil {
		return err
	}
	n.Replication = uint16(s.Replication)
	ns.changed(n.Blocks...)
	return nil
}
