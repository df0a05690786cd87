package dfs

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func accessTime(stat *syscall.Stat_t) time.Time { return time.Unix(stat.Atimespec.Unix()) }

func renameExclusive(from, to string) error { return unix.RenamexNp(from, to, unix.RENAME_EXCL) }

// startWriteBack has nothing to do, as macOS writes sequential data behind by itself.
func startWriteBack(*os.File, int64, int64) {}

// dropCached has nothing to do, as macOS takes no such advice.
func dropCached(*os.File, int64, int64) {}
