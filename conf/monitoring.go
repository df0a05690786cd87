package conf

import "time"

// Settings of history, web pages and profiles.
var (
	KeepHistory = declare("millrace.history.enabled", "true", boolean,
		"Whether local programs are recorded. A jobtracker always records, since its pages need it.")
	HistoryDir = declare("millrace.history.dir", "${hadoop.tmp.dir}/history", text,
		"Where programs are recorded.")
	HistoryMaxAge = declare("mapreduce.jobhistory.max-age-ms", "30d", duration(time.Millisecond),
		"How long an ended program stays in the history.")
	HistoryMaxPrograms = declare("millrace.history.max.programs", "1000", atLeast(1),
		"How many programs the history keeps.")
	HistoryMaxSize = declare("millrace.history.max.size", "1g", size,
		"How many bytes the history keeps. One program may take a quarter.")
	ProfileFile = declare("millrace.profile", "", text,
		"A file to which a CPU profile of the whole program is written, for go tool pprof.")

	JobTrackerWebPort = declare("millrace.jobtracker.http.port", "8088", atLeast(0),
		"The port of the jobtracker's pages. If a default HTTP port is taken, a free one is used.")
	TaskTrackerWebPort = declare("millrace.tasktracker.http.port", "8042", atLeast(0),
		"The port of a tasktracker's health check and metrics.")
	NameNodeWebPort = declare("millrace.namenode.http.port", "9870", atLeast(0),
		"The port of the namenode's pages.")
	DataNodeWebPort = declare("millrace.datanode.http.port", "9864", atLeast(0),
		"The port of a datanode's health check and metrics.")
	HistoryWebPort = declare("millrace.history.http.port", "19888", atLeast(0),
		"The port of millrace history.")
	WebUser = declare("hadoop.http.staticuser.user", "dr.who", text,
		"The user as whom the file browser reads. The default sees only what everyone may.")
)
