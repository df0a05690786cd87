package conf

import "time"

// Settings of jobs.
var (
	JobName = declare("mapreduce.job.name", "", text,
		"The program's name in listings and history. By default, the name of its executable.", "mapred.job.name")
	Reducers = declare("mapreduce.job.reduces", "-1", atLeast(-1),
		"The number of reducers, and of partitions after a shuffle. -1 chooses it from the input's size and the slots.", "mapred.reduce.tasks")
	Files = declare("mapreduce.job.cache.files", "", list,
		"Files that tasks find in their directory, as PATH or PATH#NAME. Set by -files.", "mapred.cache.files")
	Archives = declare("mapreduce.job.cache.archives", "", list,
		"Archives that tasks find unpacked in their directory, as PATH or PATH#NAME. Set by -archives.", "mapred.cache.archives")
	MaxAttempts = declare("mapreduce.map.maxattempts", "4", atLeast(1),
		"How many times a task of any stage may fail before its job does.", "mapred.map.max.attempts")
	TaskTimeout = declare("mapreduce.task.timeout", "600000", duration(time.Millisecond),
		"How long a task may go without progress, in milliseconds. 0 is for ever.", "mapred.task.timeout")
	ExecutorMemory = declare("millrace.executor.memory", "0", size,
		"One executor's budget for cache, sort buffers and fetches, such as 256m. 0 is half the machine's memory in local mode, and up to 1g a slot on a cluster.")
	ScratchDirs = declare("mapreduce.cluster.local.dir", "", list,
		"Directories for spills and map output. By default, one under hadoop.tmp.dir.", "mapred.local.dir")
	ScratchLimit = declare("mapreduce.task.local-fs.write-limit.bytes", "-1", sizeOrNone,
		"The most that one task may write to scratch disks, such as 100g. Past it the job fails. -1 is no limit.")
	CompressShuffle = declare("mapreduce.map.output.compress", "false", boolean,
		"Whether map output and spills are compressed with s2. Blocks that shrink by less than a fifth stay as they are.", "mapred.compress.map.output")
	MaxResultSize = declare("millrace.driver.max.result.size", "1g", size,
		"The most encoded bytes that one action may bring to the driver.")
	RerunTask = declare("millrace.rerun.task", "", text,
		"STAGE:INDEX of one task to run again in local mode, for debugging. The program stops after it, and publishes nothing.")
	CompressOutput = declare("mapreduce.output.fileoutputformat.compress", "false", boolean,
		"Whether output files are compressed.", "mapred.output.compress")
	OutputCodec = declare("mapreduce.output.fileoutputformat.compress.codec", "deflate", text,
		"The codec of compressed output: gzip, zstd, deflate, snappy, lz4, or the name of Hadoop's class for one.", "mapred.output.compression.codec")
	OutputSeparator = declare("mapreduce.output.textoutputformat.separator", "\t", verbatim,
		"What separates key from value in the output of streaming jobs.", "mapred.textoutputformat.separator")
)
