package streaming

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/mapreduce"
)

// Help describes the command's flags.
const Help = `Runs a Hadoop Streaming job, whose mapper and reducer are programs that read and print lines.

  -input PATH           a file, directory or glob; may be repeated
  -output DIR           must not exist
  -mapper COMMAND       run without a shell; or Hadoop's IdentityMapper or FieldSelectionMapReduce
  -combiner COMMAND
  -reducer COMMAND      or NONE, aggregate, IdentityReducer or FieldSelectionMapReduce
  -numReduceTasks N     1 by default; 0 writes the mappers' output unsorted
  -files A,B#NAME       put files in each task's directory (also -file, -cacheFile)
  -archives A,B#NAME    unpack archives there (also -cacheArchive)
  -cmdenv NAME=VALUE    set a variable for the commands
  -partitioner CLASS    HashPartitioner or KeyFieldBasedPartitioner
  -inputformat CLASS    TextInputFormat, KeyValueTextInputFormat, NLineInputFormat,
                        CombineTextInputFormat, SequenceFileInputFormat or SequenceFileAsTextInputFormat
  -outputformat CLASS   TextOutputFormat, SequenceFileOutputFormat or NullOutputFormat
  -io PROTOCOL          text or keyonlytext
  -lazyOutput           write no empty part files
  -verbose              print the settings
  -D KEY=VALUE          (also -jobconf); -conf FILE, -fs URI and -jt ADDRESS are Hadoop's too

The exit status is 0 for success, 1 for bad arguments or a failed job, 3 for a bad setting,
5 if the job could not start, and 6 if it was interrupted.

Example:
  millrace streaming -files map.py,reduce.py -input books -output counts -mapper map.py -reducer reduce.py`

// Hadoop's exit statuses.
const (
	exitFailure     = 1
	exitBadSetting  = 3
	exitNotLaunched = 5
	exitInterrupted = 6
)

const name = "millrace streaming"

// Execute runs the streaming command and returns its exit status. To run on a cluster, the
// program must have called [mapreduce.ServeTasks].
func Execute(args []string) int {
	refuse := func(status int, err error) int {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		return status
	}
	line, err := parseFlags(args)
	if err != nil {
		return refuse(exitFailure, err)
	} else if line.help {
		fmt.Println(Help)
		return 0
	} else if len(args) == 0 {
		fmt.Fprintln(os.Stderr, Help)
		return exitFailure
	}
	options := line.genericOptions()
	c, _, err := conf.FromArgs(options)
	if err != nil {
		return refuse(exitBadSetting, err)
	}
	if _, err := line.job.compile(c); errors.As(err, new(settingError)) {
		return refuse(exitBadSetting, err)
	} else if err != nil {
		return refuse(exitFailure, err)
	}
	if len(line.ignored) > 0 {
		fmt.Fprintf(os.Stderr, "%s: ignoring what only tunes Hadoop or the JVM: %s\n", name, strings.Join(line.ignored, ", "))
	}
	if line.verbose {
		printSettings(c)
	}

	failure := exitNotLaunched
	status := mapreduce.Execute(name, options, func(d *mapreduce.Driver, _ []string) error {
		_, err := line.job.Run(d)
		if err == nil || errors.As(err, new(launchError)) {
			return err
		}
		if failure = exitFailure; line.job.forgotten(c) != "" {
			err = fmt.Errorf("%w\nTasks run in a directory of their own. If they need %s, add -files %[2]s", err, line.job.forgotten(c))
		}
		return err
	})
	switch {
	case status == 0:
		return 0
	case status > 128:
		return exitInterrupted
	}
	return failure
}

func printSettings(c *conf.Conf) {
	values := c.Values()
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if conf.IsSecret(key) {
			values[key] = "(hidden)"
		}
		fmt.Fprintf(os.Stderr, "%s=%s\n", key, values[key])
	}
}

// forgotten returns the files of this directory that the commands name, but that were not sent.
func (j Job) forgotten(c *conf.Conf) string {
	var files []string
	for _, arg := range slices.Concat(splitCommand(j.Mapper), splitCommand(j.Combiner), splitCommand(j.Reducer)) {
		arg = filepath.Clean(arg)
		top, _, _ := strings.Cut(arg, "/")
		if info, err := os.Stat(arg); err == nil && info.Mode().IsRegular() && filepath.IsLocal(arg) &&
			!slices.Contains(shippedNames(c), top) && !slices.Contains(files, top) {
			files = append(files, top)
		}
	}
	return strings.Join(files, ",")
}
