package conf

// Settings that every command reads.
var (
	DefaultFS = declare("fs.defaultFS", "file:///", text,
		"The file system of paths that have no scheme: file:/// or hdfs://HOST:PORT.", "fs.default.name")
	JobTracker = declare("mapreduce.jobtracker.address", "local", text,
		"Where jobs run: local (one slot a core), local[N], or a jobtracker's HOST:PORT.", "mapred.job.tracker")
	StateDir = declare("hadoop.tmp.dir", "${user.home}/.local/state/millrace", text,
		"The root of all daemon state and job history. It must be durable, despite its name.")
	BlockSize = declare("dfs.blocksize", "128m", size,
		"The block size of new HDFS files, and the split size of files in stores without blocks.", "dfs.block.size")
	Replication = declare("dfs.replication", "3", atLeast(1),
		"The number of replicas of a new HDFS file.")
)
