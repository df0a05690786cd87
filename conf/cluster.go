package conf

import "time"

// Settings of programs that concern a cluster.
var (
	Secrets = declare("millrace.job.secrets", "", list,
		"The secrets that tasks may ask for: NAME for the submitter's environment variable of that name, or NAME=FILE for a file's content.")
	ReconnectWait = declare("millrace.driver.reconnect.timeout", "5m", duration(time.Second),
		"How long a running program keeps trying to reach a jobtracker that has gone.")
	NetworkTimeout = declare("millrace.network.timeout", "30s", duration(time.Second),
		"How long a daemon may be silent on a connection before it counts as out of reach. To accept one it has as long, but at most 20 s.")
)

// Settings of the jobtracker and tasktrackers.
var (
	TrackerExpiry = declare("mapreduce.jobtracker.expire.trackers.interval", "30000", duration(time.Millisecond),
		"How long a tasktracker or an executor may be silent before it counts as dead, in milliseconds.", "mapred.tasktracker.expiry.interval")
	DriverExpiry = declare("millrace.jobtracker.driver.expiry", "30s", duration(time.Second),
		"How long the jobtracker waits for a lost driver to reconnect before it fails the program and deletes its files.")
	ProgramsKept = declare("mapreduce.jobtracker.retiredjobs.cache.size", "1000", atLeast(1),
		"For how many ended programs the jobtracker keeps status and logs.")
	ArtifactCacheSize = declare("mapreduce.tasktracker.cache.local.size", "10g", size,
		"How much the jobtracker and each tasktracker keep of programs and files that are no longer in use.", "local.cache.size")
	TrackerPort = declare("millrace.tasktracker.port", "13562", atLeast(0),
		"A tasktracker's data port. If the default is taken, any free port is used.")
	TrackerSlots = declare("millrace.tasktracker.slots", "0", atLeast(0),
		"How many tasks a tasktracker runs at once. 0 is one for each core.")
	TrackerMemory = declare("millrace.tasktracker.memory", "0", size,
		"What the budgets of a tasktracker's executors may add up to. 0 is 60% of the machine's memory, since an executor may exceed its budget by half.")
	TrackerRack = declare("millrace.tasktracker.rack", "/default-rack", text,
		"The rack that a tasktracker is in.")
)
