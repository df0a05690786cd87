package namespace

import (
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/dfs/namenode/internal/edits"
	"github.com/millrace-project/millrace/internal/hdfswire"
)

// The namespaces of extended attributes that clients may use, and Hadoop's limits.
const (
	userXAttrs    = 0
	trustedXAttrs = 1

	maxXAttrs    = 32
	maxXAttrSize = 16384
)

// Clients match the start of these messages.
var (
	errXAttrNotFound = hdfswire.IOException.Errorf("At least one of the attributes provided was not found.")
	errNoXAttr       = hdfswire.IOException.Errorf("No matching attributes found for remove operation")
)

func (u User) checkXAttr(a *edits.XAttr) error {
	if a.GetNamespace() == userXAttrs || a.GetNamespace() == trustedXAttrs && u.Super {
		return nil
	}
	return hdfswire.AccessDenied.Errorf("User %s doesn't have permission for xattr %s", u.Name, a.GetName())
}

func (n *Inode) allXAttrs() []*edits.XAttr {
	if n.xattrs == nil {
		return nil
	}
	return *n.xattrs
}

func (n *Inode) indexXAttr(a *edits.XAttr) int {
	return slices.IndexFunc(n.allXAttrs(), func(b *edits.XAttr) bool { return a.GetNamespace() == b.Namespace && a.GetName() == b.Name })
}

// XAttrs returns the named attributes of path, or with no names, all that u may see.
func (ns *Namespace) XAttrs(u User, path string, names []*edits.XAttr) ([]*edits.XAttr, error) {
	for _, name := range names {
		if err := u.checkXAttr(name); err != nil {
			return nil, err
		}
	}
	n, err := ns.Find(u, path, Read)
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return slices.DeleteFunc(slices.Clone(n.allXAttrs()), func(a *edits.XAttr) bool { return u.checkXAttr(a) != nil }), nil
	}
	var found []*edits.XAttr
	for _, name := range names {
		i := n.indexXAttr(name)
		if i < 0 {
			return nil, errXAttrNotFound
		}
		if a := n.allXAttrs()[i]; !slices.Contains(found, a) {
			found = append(found, a)
		}
	}
	return found, nil
}

func (ns *Namespace) findForXAttr(r request, a *edits.XAttr) (*Inode, error) {
	if err := r.user.checkXAttr(a); err != nil {
		return nil, err
	}
	n, err := ns.Find(r.user, r.Path, Write)
	if err == nil && n.IsDir() && n.Mode&stickyBit != 0 {
		err = r.user.checkOwner(n)
	}
	return n, err
}

func (ns *Namespace) setXAttr(r request, s *edits.SetXAttr) error {
	a := s.Attribute
	n, err := ns.findForXAttr(r, a)
	if err != nil {
		return err
	}
	switch i := n.indexXAttr(a); {
	case a.GetName() == "":
		return errors.New("an extended attribute needs a name")
	case len(a.Name)+len(a.Value) > maxXAttrSize:
		return hdfswire.IllegalArgument.Errorf("The XAttr is too big: its name and value may have %d bytes in all", maxXAttrSize)
	case i >= 0 && !s.Replace:
		return fmt.Errorf("XAttr: %s already exists. The REPLACE flag must be specified", a.Name)
	case i >= 0:
		n.allXAttrs()[i] = a
	case !s.Create:
		return fmt.Errorf("XAttr: %s does not exist. The CREATE flag must be specified", a.Name)
	case len(n.allXAttrs()) >= maxXAttrs:
		return fmt.Errorf("%s already has %d extended attributes, which is the limit", r.Path, maxXAttrs)
	default:
		n.xattrs = new(append(n.allXAttrs(), a))
	}
	return nil
}

func (ns *Namespace) removeXAttr(r request, s *edits.RemoveXAttr) error {
	n, err := ns.findForXAttr(r, s.Attribute)
	if err != nil {
		return err
	}
	i := n.indexXAttr(s.Attribute)
	if i < 0 {
		return errNoXAttr
	}
	*n.xattrs = slices.Delete(*n.xattrs, i, i+1)
	return nil
}
