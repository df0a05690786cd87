package conf

// Settings of file input.
var (
	MaxLineLength = declare("mapreduce.input.linerecordreader.line.maxlength", "256m", size,
		"The longest line, or other single record, that a task reads. A longer one fails the job. 0 is no limit.", "mapred.linerecordreader.maxlength")
	RecursiveInput = declare("mapreduce.input.fileinputformat.input.dir.recursive", "false", boolean,
		"Whether all subdirectories of an input are read. Those named KEY=VALUE always are.", "mapred.input.dir.recursive")
	MinSplitSize = declare("mapreduce.input.fileinputformat.split.minsize", "0", size,
		"The least size to which files are cut, even if their blocks are smaller.", "mapred.min.split.size")
	MaxSplitSize = declare("mapreduce.input.fileinputformat.split.maxsize", "0", size,
		"The size to which files are cut if their blocks are larger. 0 leaves it to the blocks.", "mapred.max.split.size")
	SkipBadRecords = declare("millrace.input.skip.bad.records", "false", boolean,
		"Whether a record that cannot be parsed is counted and skipped, instead of failing the job.")
)
