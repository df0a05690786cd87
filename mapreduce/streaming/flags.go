package streaming

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/conf"
)

// A commandLine is the streaming command's arguments, sorted into what they are for.
type commandLine struct {
	job Job
	// options are -conf, -fs and -jt with their values.
	options []string
	// settings are from -D and -jobconf, and overrides from flags that stand for settings.
	settings, overrides map[string]string
	files, archives     []string
	ignored             []string
	verbose, help       bool
}

func parseFlags(args []string) (*commandLine, error) {
	c := &commandLine{settings: map[string]string{}, overrides: map[string]string{}}
	for len(args) > 0 {
		flag := args[0]
		if args = args[1:]; !strings.HasPrefix(flag, "-") {
			return nil, fmt.Errorf("%q follows no flag: put a command and its arguments in quotes, as in -mapper 'python3 map.py'", flag)
		}
		name := strings.TrimPrefix(flag[1:], "-")
		if on := map[string]*bool{"lazyOutput": &c.job.LazyOutput, "verbose": &c.verbose, "help": &c.help, "info": &c.help, "h": &c.help}[name]; on != nil {
			*on = true
			continue
		}
		if setting, ok := strings.CutPrefix(name, "D"); ok && setting != "" {
			name, args = "D", append([]string{setting}, args...)
		}
		take, err := c.handler(name)
		if err != nil {
			return nil, err
		} else if len(args) == 0 {
			return nil, fmt.Errorf("%s needs a value", flag)
		}
		// The shell may have expanded a glob into several values.
		for several := name == "input" || name == "file"; ; {
			if err := take(args[0]); err != nil {
				return nil, err
			}
			if args = args[1:]; !several || len(args) == 0 || strings.HasPrefix(args[0], "-") {
				break
			}
		}
	}
	return c, nil
}

// handler returns the function that takes a flag's value.
func (c *commandLine) handler(name string) (func(value string) error, error) {
	j := &c.job
	once := map[string]*string{
		"output": &j.Output, "mapper": &j.Mapper, "combiner": &j.Combiner, "reducer": &j.Reducer,
		"partitioner": &j.Partitioner, "inputformat": &j.InputFormat, "outputformat": &j.OutputFormat,
	}[name]
	if once != nil {
		return func(value string) error {
			if *once != "" && *once != value {
				return fmt.Errorf("-%s is given twice", name)
			} else if *once = value; value == "" {
				return fmt.Errorf("-%s is empty", name)
			}
			return nil
		}, nil
	}
	var take func(value string)
	switch name {
	case "D", "jobconf":
		return c.set, nil
	case "input":
		take = func(value string) { j.Inputs = append(j.Inputs, splitPaths(value)...) }
	case "cmdenv":
		take = func(value string) { j.Env = append(j.Env, value) }
	case "file", "files", "cacheFile":
		take = func(value string) { c.files = append(c.files, value) }
	case "archives", "cacheArchive":
		take = func(value string) { c.archives = append(c.archives, value) }
	case "conf", "fs", "jt":
		take = func(value string) { c.options = append(c.options, "-"+name, value) }
	case "numReduceTasks":
		take = func(value string) { c.overrides[conf.Reducers.Key] = value }
	case "io":
		take = func(value string) {
			for _, side := range []string{"map.input", "map.output", "reduce.input", "reduce.output"} {
				c.overrides["stream."+side] = value
			}
		}
	case "libjars":
		take = func(string) { c.ignored = append(c.ignored, "-libjars") }
	case "inputreader":
		return nil, fmt.Errorf("-inputreader is not supported: to cut records at a closing tag, set %s", conf.RecordDelimiter.Key)
	case "mapdebug", "reducedebug":
		return nil, fmt.Errorf("-%s is not supported: a failed script's exit status and last lines of standard error are always shown", name)
	case "background":
		return nil, errors.New("-background is not supported, as this command is the job's driver: run it with nohup and &")
	default:
		return nil, fmt.Errorf("unknown flag -%s; `millrace streaming -help` lists the supported ones", name)
	}
	return func(value string) error { take(value); return nil }, nil
}

func (c *commandLine) set(setting string) error {
	key, value, ok := strings.Cut(setting, "=")
	switch key = conf.CurrentName(strings.TrimSpace(key)); {
	case !ok || key == "":
		return fmt.Errorf("-D %s: want key=value", setting)
	case key == conf.Files.Key:
		c.files = append(c.files, value)
	case key == conf.Archives.Key:
		c.archives = append(c.archives, value)
	default:
		c.settings[key] = value
	}
	if isTuning(key) && !slices.Contains(c.ignored, key) {
		c.ignored = append(c.ignored, key)
	}
	return nil
}

// isTuning picks out the settings of the JVM, YARN and Hadoop's shuffle, none of which changes a result.
func isTuning(key string) bool {
	has := func(test func(string, string) bool, parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return test(key, part) })
	}
	return has(strings.HasPrefix, "yarn.", "io.sort.") || strings.HasPrefix(key, "mapred") && has(strings.Contains,
		".java.opts", ".memory.mb", ".cpu.vcores", ".jvm.", ".io.sort.", ".sort.spill.", ".shuffle.", ".queue", ".slowstart.", ".ubertask.",
		".ulimit", ".log.level", ".priority", ".framework.name", "map.output.compress.codec", "map.output.compression.codec")
}

// splitPaths cuts a list at its commas, apart from those in the braces of a glob.
func splitPaths(list string) (paths []string) {
	depth, start := 0, 0
	for i := range len(list) {
		switch {
		case list[i] == '{':
			depth++
		case list[i] == '}':
			depth--
		case list[i] == ',' && depth <= 0:
			paths, start = append(paths, list[start:i]), i+1
		}
	}
	return append(paths, list[start:])
}

// genericOptions returns all but the job's own flags, in the form that [conf.FromArgs] reads.
func (c *commandLine) genericOptions() []string {
	values := maps.Clone(c.settings)
	maps.Copy(values, c.overrides)
	for key, list := range map[string][]string{conf.Files.Key: c.files, conf.Archives.Key: c.archives} {
		// A script that is both mapper and reducer is often named twice.
		if all := strings.Split(strings.Join(list, ","), ","); len(list) > 0 {
			slices.Sort(all)
			values[key] = strings.Join(slices.Compact(all), ",")
		}
	}
	options := slices.Clone(c.options)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		options = append(options, "-D", key+"="+values[key])
	}
	return options
}
