package fsshell

import (
	"slices"
	"strings"
)

type command struct {
	name    string
	aliases []string
	// flags are separated by spaces. One that ends in = takes a value.
	flags string
	// least and most bound the number of operands. most is 0 for no bound.
	least, most int
	// dashOperand is set if the first operand may start with a dash.
	dashOperand                bool
	synopsis, summary, example string
	run                        func(*shell, []string) error
}

func (c command) usage() string {
	return "Usage: millrace fs [generic options] -" + c.name + " " + c.synopsis
}

func find(name string) (command, bool) {
	name = strings.TrimLeft(name, "-")
	for _, c := range commands() {
		if c.name == name || slices.Contains(c.aliases, name) {
			c.name = name
			return c, true
		}
	}
	return command{}, false
}

const copyFlags = " -f replaces files that exist, -p keeps times, permissions and owners, and -t sets how many files go at once (8)." +
	" A file appears under its name only when it is whole."

func commands() []command {
	return []command{
		{name: "appendToFile", least: 2, synopsis: "<localsrc> ... <dst>", run: (*shell).appendToFile,
			summary: "Appends local files, or standard input for -, to a file, which is made if it is missing.", example: "today.log /logs/all.log"},
		{name: "cat", least: 1, synopsis: "<src> ...", run: (*shell).cat,
			summary: "Prints files.", example: "'/counts/part-*'"},
		{name: "checksum", flags: "v", least: 1, synopsis: "[-v] <src> ...", run: (*shell).checksum,
			summary: "Prints the checksums of HDFS files, which depend on the block size. -v adds the block size.", example: "/data/a.txt"},
		{name: "chgrp", flags: "R", least: 2, synopsis: "[-R] GROUP PATH...", run: (*shell).chgrp,
			summary: "Changes the group.", example: "-R staff /data"},
		{name: "chmod", flags: "R", least: 2, dashOperand: true, synopsis: "[-R] <MODE[,MODE]... | OCTALMODE> PATH...", run: (*shell).chmod,
			summary: "Changes permissions. A mode is [ugoa][+-=][rwxXt], or octal such as 750 or 1777.", example: "-R g+rX,o-rwx /data"},
		{name: "chown", flags: "R", least: 2, synopsis: "[-R] [OWNER][:[GROUP]] PATH...", run: (*shell).chown,
			summary: "Changes the owner, the group, or both.", example: "ann:staff /user/ann"},
		{name: "count", flags: "q h v u", synopsis: "[-q] [-h] [-v] [-u] <path> ...", run: (*shell).count,
			summary: "Counts directories, files and bytes. -q adds quotas, -u shows only quotas, -h rounds, and -v adds a header.", example: "-h -v '/data/*'"},
		{name: "cp", flags: "f p d t= q=", least: 2, synopsis: "[-f] [-p] [-t <threads>] <src> ... <dst>", run: (*shell).cp,
			summary: "Copies files and directories, within a store or between two." + copyFlags, example: "/data s3a://backup/data"},
		{name: "df", flags: "h", synopsis: "[-h] [<path> ...]", run: (*shell).df,
			summary: "Shows a file system's size and free space. -h rounds.", example: "-h /"},
		{name: "du", flags: "s h v", synopsis: "[-s] [-h] [-v] <path> ...", run: (*shell).du,
			summary: "Shows each entry's size, and its size with replicas. -s sums each path, -h rounds, and -v adds a header.", example: "-s -h /data"},
		{name: "expunge", flags: "immediate", synopsis: "[-immediate]", run: (*shell).expunge,
			summary: "Deletes trash older than fs.trash.interval, and starts the clock on the rest. -immediate deletes it all.", example: "-immediate"},
		{name: "find", least: 1, dashOperand: true, synopsis: "<path> ... [-name PATTERN] [-iname PATTERN] [-print] [-print0]", run: (*shell).find,
			summary: "Prints everything in and below the paths whose name matches.", example: "/data -name '*.gz'"},
		{name: "get", aliases: []string{"copyToLocal"}, flags: "f p t= q=", least: 1, synopsis: "[-f] [-p] [-t <threads>] <src> ... <localdst>", run: (*shell).get,
			summary: "Copies to this machine. Also called -copyToLocal." + copyFlags, example: "/counts ."},
		{name: "getmerge", flags: "nl skip-empty-file", least: 2, synopsis: "[-nl] [-skip-empty-file] <src> ... <localdst>", run: (*shell).getmerge,
			summary: "Joins files, and those directly in directories, into one local file. -nl adds a newline after each.", example: "/counts counts.tsv"},
		{name: "head", least: 1, most: 1, synopsis: "<file>", run: (*shell).head,
			summary: "Prints the first kibibyte of a file.", example: "/data/a.txt"},
		{name: "help", aliases: []string{"usage", "h"}, dashOperand: true, synopsis: "[cmd ...]", run: (*shell).help,
			summary: "Describes commands.", example: "ls"},
		{name: "ls", flags: "C d h q R t S r u", synopsis: "[-C] [-d] [-h] [-q] [-R] [-t] [-S] [-r] [-u] [<path> ...]", run: (*shell).ls,
			summary: "Lists directories. -C shows only paths, -d a directory itself, -R everything below. -t sorts by time, -S by size, and -r reverses." +
				" -h rounds sizes, -q hides unprintable characters, and -u uses the time of last access.", example: "-h /data"},
		{name: "mkdir", flags: "p", least: 1, synopsis: "[-p] <path> ...", run: (*shell).mkdir,
			summary: "Makes directories. -p makes parents too, and accepts one that exists.", example: "-p /user/ann"},
		{name: "moveFromLocal", flags: "f p d t= q=", least: 1, synopsis: "[-f] [-p] [-t <threads>] <localsrc> ... <dst>", run: (*shell).moveFromLocal,
			summary: "Is -put, but removes each source once its copy is on disk.", example: "today.log /logs"},
		{name: "mv", least: 2, synopsis: "<src> ... <dst>", run: (*shell).mv,
			summary: "Moves files and directories within a store. It never replaces one.", example: "'/incoming/*' /data"},
		{name: "put", aliases: []string{"copyFromLocal"}, flags: "f p l d t= q=", least: 1, synopsis: "[-f] [-p] [-l] [-t <threads>] <localsrc> ... <dst>", run: (*shell).put,
			summary: "Copies from this machine, or from standard input for -. Also called -copyFromLocal. -l keeps one replica." + copyFlags, example: "books /data"},
		{name: "recover", least: 1, synopsis: "<output> ...", run: (*shell).recover,
			summary: "Finishes or discards what a killed job left of its output, as the next job to write it would.", example: "/counts"},
		{name: "rm", flags: "f r R skipTrash", least: 1, synopsis: "[-f] [-r|-R] [-skipTrash] <src> ...", run: (*shell).rm,
			summary: "Removes files, or with -r directories, by way of the trash if fs.trash.interval is set. -f accepts a missing path.", example: "-r /counts"},
		{name: "rmdir", flags: "-ignore-fail-on-non-empty", least: 1, synopsis: "[--ignore-fail-on-non-empty] <dir> ...", run: (*shell).rmdir,
			summary: "Removes empty directories.", example: "/incoming"},
		{name: "setrep", flags: "R w", least: 2, synopsis: "[-w] <rep> <path> ...", run: (*shell).setrep,
			summary: "Sets the number of replicas of files, and of all files below directories. -w waits for them.", example: "-w 2 /data"},
		{name: "stat", flags: "R", least: 1, synopsis: "[format] <path> ...", run: (*shell).stat,
			summary: "Prints facts: permissions %a and %A, bytes %b, type %F, group %g, name %n, block size %o, replicas %r, owner %u," +
				" and times of access %x and change %y in UTC, or %X and %Y in milliseconds. The default is %y.", example: "'%b %n' /data/a.txt"},
		{name: "tail", flags: "f s=", least: 1, most: 1, synopsis: "[-f] [-s <milliseconds>] <file>", run: (*shell).tail,
			summary: "Prints the last kibibyte of a file. -f goes on as it grows, looking every 5000 ms.", example: "-f /logs/all.log"},
		{name: "test", flags: "d e f s w r z", least: 1, most: 1, synopsis: "-[defswrz] <path>", run: (*shell).test,
			summary: "Exits with 0 if the path is a directory (-d), exists (-e), is a file (-f), is not empty (-s), is writable (-w), is readable (-r) or is empty (-z).", example: "-e /counts/_SUCCESS"},
		{name: "text", least: 1, synopsis: "<src> ...", run: (*shell).text,
			summary: "Prints files as text, decoding compressed files and SequenceFiles.", example: "/logs/2026.gz"},
		{name: "touchz", least: 1, synopsis: "<path> ...", run: (*shell).touchz,
			summary: "Makes empty files, or renews the time of empty ones.", example: "/data/_READY"},
		{name: "truncate", flags: "w", least: 2, synopsis: "[-w] <length> <path> ...", run: (*shell).truncate,
			summary: "Cuts files to a length. -w waits until the datanodes have done so.", example: "-w 1024 /logs/all.log"},
	}
}
