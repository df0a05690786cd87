package fsshell

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-project/millrace/dfs"
)

const (
	unixSticky = 0o1000
	pollEvery  = 200 * time.Millisecond
)

func unixMode(mode fs.FileMode) uint32 {
	if mode&fs.ModeSticky != 0 {
		return uint32(mode.Perm()) | unixSticky
	}
	return uint32(mode.Perm())
}

// edit changes attributes. Under -R it leaves links alone, whose targets may be anywhere.
func (s *shell) edit(args []string, what string, change func(dfs.Editor, item) error) error {
	return s.each(s.existing(s.conf, args), s.maybeRecursively(func(it item) error {
		editor, err := ability[dfs.Editor](it)
		if err != nil || it.Link && s.has("R") {
			return err
		}
		if err := change(editor, it); err != nil {
			return fmt.Errorf("changing %s of '%s': %s", what, it.shown, describe(errors.Unwrap(err)))
		}
		return nil
	}))
}

func (s *shell) chmod(args []string) error {
	if _, ok := applyMode(args[0], 0); !ok {
		return usagef("chmod : mode '%s' does not match the expected pattern.", args[0])
	}
	return s.edit(args[1:], "permissions", func(editor dfs.Editor, it item) error {
		bits, _ := applyMode(args[0], it.Mode)
		if bits == unixMode(it.Mode) {
			return nil
		}
		mode := fs.FileMode(bits).Perm()
		if bits&unixSticky != 0 {
			mode |= fs.ModeSticky
		}
		return editor.Chmod(s.ctx, it.Name, mode)
	})
}

// applyMode returns the bits that a mode such as 750 or g+rX,o= makes of old.
func applyMode(spec string, old fs.FileMode) (uint32, bool) {
	if octal, err := strconv.ParseUint(spec, 8, 10); err == nil {
		return uint32(octal), len(spec) >= 3
	}
	bits := unixMode(old)
	for clause := range strings.SplitSeq(spec, ",") {
		at := strings.IndexAny(clause, "+-=")
		if at < 0 {
			return 0, false
		}
		rights := map[rune]uint32{'r': 0o444, 'w': 0o222, 'x': 0o111, 'X': 0, 't': unixSticky}
		if old.IsDir() || old&0o111 != 0 {
			rights['X'] = 0o111
		}
		who, knownWho := union(cmp.Or(clause[:at], "a"), map[rune]uint32{'u': 0o700, 'g': 0o070, 'o': 0o007, 'a': 0o777})
		what, knownWhat := union(clause[at+1:], rights)
		if !knownWho || !knownWhat {
			return 0, false
		}
		switch what &= who | unixSticky; clause[at] {
		case '+':
			bits |= what
		case '-':
			bits &^= what
		default:
			bits = bits&^who | what
		}
	}
	return bits, true
}

func union(letters string, meanings map[rune]uint32) (bits uint32, known bool) {
	for _, letter := range letters {
		more, ok := meanings[letter]
		if !ok {
			return 0, false
		}
		bits |= more
	}
	return bits, true
}

func isAccountName(name string) bool {
	matched, _ := regexp.MatchString(`^[-+_./@$a-zA-Z0-9]*$`, name)
	return matched
}

func (s *shell) chown(args []string) error {
	owner, group, _ := strings.Cut(args[0], ":")
	if owner+group == "" || !isAccountName(owner+group) {
		return usagef("'%s' does not match expected pattern for [owner][:group].", args[0])
	}
	return s.setOwner(args[1:], owner, group)
}

func (s *shell) chgrp(args []string) error {
	if args[0] == "" || !isAccountName(args[0]) {
		return usagef("'%s' does not match expected pattern for group", args[0])
	}
	return s.setOwner(args[1:], "", args[0])
}

func (s *shell) setOwner(args []string, owner, group string) error {
	return s.edit(args, "ownership", func(editor dfs.Editor, it item) error { return editor.Chown(s.ctx, it.Name, owner, group) })
}

func (s *shell) setrep(args []string) error {
	replicas, err := strconv.Atoi(args[0])
	if err != nil || replicas < 1 || replicas > 1<<15-1 {
		return usagef("replication must be >= 1")
	}
	var changed []item
	_ = s.each(s.existing(s.conf, args[1:]), s.recursively(func(it item) error {
		cluster, err := ability[dfs.HDFS](it)
		if err != nil || it.IsDir() {
			return err
		}
		if err = cluster.SetReplication(s.ctx, it.Name, replicas); err == nil {
			s.printf("Replication %d set: %s\n", replicas, it.shown)
			changed = append(changed, it)
		}
		return err
	}))
	if !s.has("w") {
		return nil
	}
	return s.each(changed, func(it item) error {
		s.printf("Waiting for %s ...", it.shown)
		for {
			blocks, err := it.fsys.(dfs.HDFS).Blocks(s.ctx, it.Name)
			if err != nil {
				return err
			} else if !slices.ContainsFunc(blocks, func(b dfs.Block) bool { return len(b.Hosts) != replicas }) {
				s.printf(" done\n")
				return nil
			} else if err := s.pause(pollEvery); err != nil {
				return err
			}
		}
	})
}

func (s *shell) truncate(args []string) error {
	length, err := strconv.ParseInt(args[0], 10, 64)
	if err != nil || length < 0 {
		return usagef("length must be >= 0")
	}
	items := s.existing(s.conf, args[1:])
	for _, it := range items {
		if it.exists && !it.IsDir() && length > it.Size {
			return usagef("Cannot truncate to a larger file size. Current size: %d, truncate size: %d.", it.Size, length)
		}
	}
	var pending []item
	_ = s.each(items, filesOnly(func(it item) error {
		editor, err := ability[dfs.Editor](it)
		if err != nil {
			return err
		}
		switch done, err := editor.Truncate(s.ctx, it.Name, length); {
		case err != nil:
			return err
		case done:
			s.printf("Truncated %s to length: %d\n", it.shown, length)
		case s.has("w"):
			pending = append(pending, it)
		default:
			s.printf("Truncating %s to length: %d. Wait for block recovery to complete before further updating this file.\n", it.shown, length)
		}
		return nil
	}))
	return s.each(pending, func(it item) error {
		s.printf("Waiting for %s ...\n", it.shown)
		for {
			closed, err := it.fsys.(dfs.HDFS).IsClosed(s.ctx, it.Name)
			if err != nil {
				return err
			} else if closed {
				s.printf("Truncated %s to length: %d\n", it.shown, length)
				return nil
			} else if err := s.pause(pollEvery); err != nil {
				return err
			}
		}
	})
}
