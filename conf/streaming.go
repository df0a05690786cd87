package conf

import "errors"

// Settings of streaming jobs.
var (
	MapInputSeparator = declare("stream.map.input.field.separator", "\t", verbatim,
		"What separates key from value in a mapper's input.")
	MapOutputSeparator = declare("stream.map.output.field.separator", "\t", filled,
		"What separates the fields of a line that a mapper prints.")
	MapOutputKeyFields = declare("stream.num.map.output.key.fields", "1", atLeast(1),
		"How many fields of a line that a mapper prints are its key.")
	ReduceInputSeparator = declare("stream.reduce.input.field.separator", "\t", verbatim,
		"What separates key from value in the input of a reducer or combiner.")
	ReduceOutputSeparator = declare("stream.reduce.output.field.separator", "\t", filled,
		"What separates the fields of a line that a reducer or combiner prints.")
	ReduceOutputKeyFields = declare("stream.num.reduce.output.key.fields", "1", atLeast(1),
		"How many fields of a line that a reducer or combiner prints are its key.")
	IgnoreInputKey = declare("stream.map.input.ignoreKey", "true", boolean,
		"Whether a mapper is given values without their keys. Unless it is set, that is so only for TextInputFormat.")
	ExitIsFailure = declare("stream.non.zero.exit.is.failure", "true", boolean,
		"Whether a script's exit status can fail its task.")
	ReporterPrefix = declare("stream.stderr.reporter.prefix", "reporter:", verbatim,
		"What starts a counter or status line on a script's standard error.")
	EnvironmentLimit = declare("stream.jobconf.truncate.limit", "20000", atLeast(-1),
		"The length to which settings are cut in a script's environment. -1 leaves them whole.")
	MapEnvironment = declare("mapreduce.map.env", "${mapred.child.env}", list,
		"Variables for mappers and combiners, as NAME=VALUE.", "mapred.map.child.env")
	ReduceEnvironment = declare("mapreduce.reduce.env", "${mapred.child.env}", list,
		"Variables for reducers, as NAME=VALUE.", "mapred.reduce.child.env")
	StreamingMaps = declare("mapreduce.job.maps", "0", atLeast(0),
		"How many map tasks a streaming job aims at, if its input is large enough. 0 is one for each slot.", "mapred.map.tasks")

	KeyFieldSeparator = declare("mapreduce.map.output.key.field.separator", "\t", filled,
		"What separates the fields of a key, for KeyFieldBasedPartitioner and KeyFieldBasedComparator.", "map.output.key.field.separator")
	PartitionerOptions = declare("mapreduce.partition.keypartitioner.options", "", text,
		"The fields that KeyFieldBasedPartitioner hashes, such as -k1,2.", "mapred.text.key.partitioner.options")
	PartitionFields = declare("num.key.fields.for.partition", "0", atLeast(0),
		"An older way to give KeyFieldBasedPartitioner -k1,N. It wins if it is set.")
	ComparatorClass = declare("mapreduce.job.output.key.comparator.class", "", text,
		"KeyFieldBasedComparator, to sort a streaming job's keys by their fields.", "mapred.output.key.comparator.class")
	ComparatorOptions = declare("mapreduce.partition.keycomparator.options", "", text,
		"The order of KeyFieldBasedComparator, such as -k1,1 -k2,2nr.", "mapred.text.key.comparator.options")

	SelectionSeparator = declare("mapreduce.fieldsel.data.field.separator", "\t", filled,
		"What separates fields for FieldSelectionMapReduce.", "mapred.data.field.separator")
	MapSelection = declare("mapreduce.fieldsel.map.output.key.value.fields.spec", "0-:", text,
		"The key and value fields that FieldSelectionMapReduce maps to, such as 6,5,1-3:0-.", "map.output.key.value.fields.spec")
	ReduceSelection = declare("mapreduce.fieldsel.reduce.output.key.value.fields.spec", "0-:", text,
		"The key and value fields that FieldSelectionMapReduce reduces to.", "reduce.output.key.value.fields.spec")

	RecordDelimiter = declare("textinputformat.record.delimiter", "", verbatim,
		"What ends a record of a streaming job's text input. By default LF, CR and CRLF each do.")
	KeyValueSeparator = declare("mapreduce.input.keyvaluelinerecordreader.key.value.separator", "\t", filled,
		"What ends the key of a line for KeyValueTextInputFormat.", "key.value.separator.in.input.line")
	LinesPerMap = declare("mapreduce.input.lineinputformat.linespermap", "1", atLeast(1),
		"How many lines NLineInputFormat gives each mapper.", "mapred.line.input.format.linespermap")
	CompressionType = declare("mapreduce.output.fileoutputformat.compress.type", "RECORD", text,
		"What SequenceFileOutputFormat compresses: each RECORD, each BLOCK, or NONE.", "mapred.output.compression.type")
)

func filled(separator string) (string, error) {
	if separator == "" {
		return "", errors.New("want a separator; the shell writes a tab as $'\\t'")
	}
	return separator, nil
}
