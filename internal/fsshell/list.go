package fsshell

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/fscopy"
	"github.com/millrace-project/millrace/internal/fspath"
)

// A listing's columns only ever widen, as in Hadoop.
type listing struct {
	*shell
	replicas, owner, group, size int
}

func (s *shell) ls(args []string) error {
	l := &listing{shell: s, replicas: 3, size: 10}
	return s.each(s.existing(s.conf, orHere(args)), func(it item) error {
		if it.IsDir() && !s.has("d") {
			return l.directory(it)
		}
		return l.show([]item{it})
	})
}

func (l *listing) directory(dir item) error {
	children, err := l.children(dir)
	if len(children) > 0 && !l.has("R", "C") {
		l.printf("Found %d items\n", len(children))
	}
	slices.SortStableFunc(children, func(a, b item) int {
		order := strings.Compare(a.Name, b.Name)
		if l.has("t") {
			order = l.timeOf(b).Compare(l.timeOf(a))
		} else if l.has("S") {
			order = cmp.Compare(b.Size, a.Size)
		}
		if l.has("r") {
			return -order
		}
		return order
	})
	return cmp.Or(err, l.show(children))
}

func (l *listing) timeOf(it item) time.Time {
	if l.has("u") {
		return it.AccessTime
	}
	return it.ModTime
}

// described fills in what Hadoop shows for stores that have no owners or replicas.
func (s *shell) described(it item) item {
	if it.Info = fscopy.WithNames(it.fsys, it.Info); it.Owner == "" {
		it.Owner = dfs.User(s.conf)
		it.Group = it.Owner
	}
	if !it.IsDir() {
		it.Replication = max(it.Replication, 1)
	}
	return it
}

func (l *listing) show(items []item) error {
	for i := range items {
		it := l.described(items[i])
		l.replicas, l.size = max(l.replicas, len(strconv.Itoa(it.Replication))), max(l.size, len(strconv.FormatInt(it.Size, 10)))
		l.owner, l.group, items[i] = max(l.owner, len(it.Owner)), max(l.group, len(it.Group)), it
	}
	return l.each(items, func(it item) error {
		shown := it.shown
		if l.has("q") {
			shown = strings.Map(printable, shown)
		}
		if !l.has("C") {
			kind, replicas, acl := "-", strconv.Itoa(it.Replication), " "
			if it.IsDir() {
				kind, replicas = "d", "-"
			}
			if it.HasACL {
				acl = "+"
			}
			l.printf("%s%s%s%*s %-*s %-*s %*s %s ", kind, symbolic(it.Mode), acl, l.replicas, replicas, l.owner, it.Owner, l.group, it.Group,
				l.size, l.amount(it.Size), l.timeOf(it).Format("2006-01-02 15:04"))
		}
		if l.printf("%s\n", shown); it.IsDir() && !it.Link && l.has("R") && !l.has("d") {
			return l.directory(it)
		}
		return nil
	})
}

func printable(r rune) rune {
	if unicode.IsGraphic(r) {
		return r
	}
	return '?'
}

func symbolic(mode fs.FileMode) string {
	text := mode.Perm().String()[1:]
	if mode&fs.ModeSticky != 0 {
		return text[:8] + "Tt"[mode&1:][:1]
	}
	return text
}

func (s *shell) stat(args []string) error {
	format := "%y"
	if strings.Contains(args[0], "%") {
		if format, args = args[0], args[1:]; len(args) == 0 {
			return usagef("Not enough arguments: expected 1 but got 0")
		}
	}
	return s.each(s.existing(s.conf, args), s.maybeRecursively(func(it item) error {
		it = s.described(it)
		for i := 0; i < len(format); i++ {
			if format[i] != '%' {
				s.printf("%s", format[i:i+1])
			} else if i++; i < len(format) {
				s.printf("%s", statField(it, format[i:i+1]))
			}
		}
		s.printf("\n")
		return nil
	}))
}

func (s *shell) maybeRecursively(do func(item) error) func(item) error {
	if s.has("R") {
		return s.recursively(do)
	}
	return do
}

func statField(it item, letter string) string {
	switch letter {
	case "a":
		return strconv.FormatUint(uint64(unixMode(it.Mode)), 8)
	case "A":
		return symbolic(it.Mode)
	case "b":
		return fmt.Sprint(it.Size)
	case "F":
		if it.IsDir() {
			return "directory"
		} else if it.Mode&fs.ModeSymlink != 0 {
			return "symlink"
		}
		return "regular file"
	case "g":
		return it.Group
	case "n":
		return strings.TrimPrefix(it.Base(), "/")
	case "o":
		return fmt.Sprint(it.BlockSize)
	case "r":
		return fmt.Sprint(it.Replication)
	case "u":
		return it.Owner
	case "x":
		return it.AccessTime.UTC().Format(time.DateTime)
	case "X":
		return fmt.Sprint(it.AccessTime.UnixMilli())
	case "y":
		return it.ModTime.UTC().Format(time.DateTime)
	case "Y":
		return fmt.Sprint(it.ModTime.UnixMilli())
	}
	return letter
}

func (s *shell) test(args []string) error {
	if len(s.flags) == 0 {
		return usagef("No test flag given")
	} else if len(s.flags) > 1 {
		return usagef("Only one test flag is allowed")
	}
	return s.each(s.items(s.conf, args), func(it item) error {
		holds := it.exists
		switch editor, checksRights := it.fsys.(dfs.Editor); {
		case !holds:
		case s.has("d", "f"):
			holds = it.IsDir() == s.has("d")
		case s.has("s", "z"):
			holds = it.Size == 0 == s.has("z")
		case s.has("r", "w") && checksRights:
			rights := fs.FileMode(4)
			if s.has("w") {
				rights = 2
			}
			if err := editor.Access(s.ctx, it.Name, rights); !errors.Is(err, fs.ErrPermission) {
				return err
			}
			holds = false
		}
		if !holds {
			return errFalse
		}
		return nil
	})
}

func (s *shell) find(args []string) error {
	n := slices.IndexFunc(append(slices.Clone(args), "-"), func(arg string) bool { return strings.HasPrefix(arg, "-") })
	var terms []func(item) bool
	printer := func(end string) func(item) bool {
		return func(it item) bool {
			s.printf("%s%s", it.shown, end)
			return true
		}
	}
	prints := false
	for rest := args[n:]; len(rest) > 0; rest = rest[1:] {
		switch term := rest[0]; term {
		case "-a", "-and":
		case "-print":
			terms, prints = append(terms, printer("\n")), true
		case "-print0":
			terms, prints = append(terms, printer("\x00")), true
		case "-name", "-iname":
			if rest = rest[1:]; len(rest) == 0 {
				return usagef("%s needs a pattern", term)
			}
			pattern := rest[0]
			terms = append(terms, func(it item) bool {
				if term == "-iname" {
					return fspath.MatchElement(strings.ToLower(pattern), strings.ToLower(it.Base()))
				}
				return fspath.MatchElement(pattern, it.Base())
			})
		default:
			return phrase("Unexpected argument: " + term)
		}
	}
	if !prints {
		terms = append(terms, printer("\n"))
	}
	return s.each(s.existing(s.conf, orHere(args[:n])), s.recursively(func(it item) error {
		for _, term := range terms {
			if !term(it) {
				break
			}
		}
		return nil
	}))
}

func (s *shell) checksum(args []string) error {
	return s.each(s.existing(s.conf, args), filesOnly(func(it item) error {
		text := "NONE\t"
		if cluster, ok := it.fsys.(dfs.HDFS); ok {
			sum, err := cluster.Checksum(s.ctx, it.Name)
			if err != nil {
				return err
			}
			text = fmt.Sprintf("%s\t%x", sum.Algorithm, sum.Sum)
		}
		if s.has("v") {
			text += fmt.Sprint("\tBlockSize=", it.BlockSize)
		}
		s.printf("%s\t%s\n", it.shown, text)
		return nil
	}))
}

func filesOnly(do func(item) error) func(item) error {
	return func(it item) error {
		if it.IsDir() {
			return it.refuse(dfs.ErrIsDir)
		}
		return do(it)
	}
}
