package conf

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"time"
)

// Settings of Millrace's own namenode and datanodes.
var (
	NameDir = declare("dfs.namenode.name.dir", "", directories,
		"Where the namenode keeps the namespace. By default, namenode/name under hadoop.tmp.dir.", "dfs.name.dir")
	DataDirs = declare("dfs.datanode.data.dir", "", directories,
		"Where a datanode keeps blocks, one directory for each disk. By default, datanode-HOST/data under hadoop.tmp.dir.", "dfs.data.dir")
	DataNodePort = declare("millrace.datanode.port", "9866", atLeast(0),
		"A datanode's one port, for block data and Hadoop IPC.")
	ReservedSpace = declare("dfs.datanode.du.reserved", "256m", size,
		"The space on each disk that a datanode leaves free.")
	NameReservedSpace = declare("dfs.namenode.resource.du.reserved", "100m", size,
		"The namenode is in safe mode while its disk has less space than this.")
	DFSHeartbeat = declare("dfs.heartbeat.interval", "3", positive(time.Second),
		"How often a datanode proves that it is alive, in seconds.")
	DFSRecheck = declare("dfs.namenode.heartbeat.recheck-interval", "15000", duration(time.Millisecond),
		"A datanode is dead, and its blocks are copied, after twice this many milliseconds plus ten heartbeats.")
	SafeModeThreshold = declare("dfs.namenode.safemode.threshold-pct", "0.999", fraction,
		"The share of blocks that datanodes must report before a starting namenode accepts changes.")
	CheckpointEdits = declare("dfs.namenode.checkpoint.txns", "1000000", atLeast(1),
		"How many edits the namenode logs before it writes a new image.")
	MinBlockSize = declare("dfs.namenode.fs-limits.min-block-size", "512", size,
		"The smallest block size that a file may have.")
	LeaseSoftLimit = declare("millrace.dfs.lease.soft.limit", "60", positive(time.Second),
		"How many seconds a writer may be silent before another may take its file. Clients renew every 30 seconds.")
	LeaseHardLimit = declare("dfs.namenode.lease-hard-limit-sec", "1200", positive(time.Second),
		"How many seconds a writer may be silent before the namenode closes its files.")
	CopyStreams = declare("dfs.namenode.replication.max-streams", "4", atLeast(1),
		"How many blocks a datanode copies at once for healing and balancing.")
	ScanPeriod = declare("dfs.datanode.scan.period.hours", "168", scanPeriod,
		"How often a datanode verifies each of its blocks, in hours. A negative number turns the scanner off.")
	ScanRate = declare("dfs.block.scanner.volume.bytes.per.second", "4m", size,
		"How many bytes a second the scanner may read from each disk. 0 turns it off.")
	DFSPermissions = declare("dfs.permissions.enabled", "true", boolean,
		"Whether the namenode checks the permissions of files.", "dfs.permissions")
	SuperGroup = declare("dfs.permissions.superusergroup", "supergroup", text,
		"The group whose members are superusers, as the namenode's own account is.")
	ClientHosts = declare("millrace.dfs.client.hosts", "", list,
		"Names, addresses and networks such as 10.1.0.0/16 that may use HDFS, besides the cluster's own hosts.")
	SuperuserHosts = declare("millrace.dfs.superuser.hosts", "", list,
		"Names, addresses and networks from which a client may be the superuser, besides the namenode's machine.")
	IncludedHostsFile = declare("dfs.hosts", "", text,
		"A file of the hosts that may be datanodes. By default, any host that has the cluster's secret.")
	ExcludedHostsFile = declare("dfs.hosts.exclude", "", text,
		"A file of the datanodes to decommission. By default, excludes in the configuration directory.")
	RackTable = declare("net.topology.table.file.name", "", text,
		"A file that gives hosts their racks, as lines of HOST /RACK.")
	RackScript = declare("net.topology.script.file.name", "", text,
		"A program that prints the rack of the address it is given.", "topology.script.file.name")
)

// directories reads local paths, which Hadoop also lets be written as [DISK]file:///path.
func directories(s string) ([]string, error) {
	dirs, _ := list(s)
	for i, dir := range dirs {
		if _, path, typed := strings.Cut(dir, "]"); typed && strings.HasPrefix(dir, "[") {
			dir = strings.TrimSpace(path)
		}
		if path, ok := strings.CutPrefix(dir, "file:"); ok {
			dir = strings.TrimPrefix(path, "//")
		}
		if dirs[i] = dir; !strings.HasPrefix(dir, "/") {
			return nil, errors.New("want absolute paths on this machine, separated by commas")
		}
	}
	return dirs, nil
}

func positive(unit time.Duration) func(string) (time.Duration, error) {
	return func(s string) (time.Duration, error) {
		d, err := duration(unit)(s)
		if err == nil && d == 0 {
			err = errors.New("want a time above 0")
		}
		return d, err
	}
}

func fraction(s string) (float64, error) {
	// Hadoop's own default is written as a Java literal, 0.999f.
	f, err := strconv.ParseFloat(strings.TrimSuffix(strings.TrimSpace(s), "f"), 64)
	if err != nil || !(f >= 0) {
		return 0, errors.New("want a share such as 0.999")
	}
	return f, nil
}

// scanPeriod gives 0 for never. As in Hadoop, a period of 0 means three weeks.
func scanPeriod(s string) (time.Duration, error) {
	if strings.HasPrefix(strings.TrimSpace(s), "-") {
		return 0, nil
	}
	d, err := duration(time.Hour)(s)
	return cmp.Or(d, 504*time.Hour), err
}
