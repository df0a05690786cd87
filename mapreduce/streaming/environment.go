package streaming

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/mapreduce"
)

// A workspace holds the directories of one run of a script, so that the files it makes meet
// those of no other.
type workspace struct {
	root string
	// work is where it runs, and has links to the files that were sent with the job.
	work string
	temp string
	// output is for files to publish with the job's own.
	output string
}

const workspacePrefix = ".attempt-"

func newWorkspace(t *mapreduce.Task) (w workspace, err error) {
	shared, err := filepath.Abs(t.Dir())
	if err != nil {
		return w, err
	}
	if w.root, err = os.MkdirTemp(shared, workspacePrefix); err != nil {
		return w, err
	}
	w.work, w.temp, w.output = filepath.Join(w.root, "work"), filepath.Join(w.root, "tmp"), filepath.Join(w.root, "output")
	entries, err := os.ReadDir(shared)
	err = errors.Join(err, os.Mkdir(w.work, 0o700), os.Mkdir(w.temp, 0o700), os.Mkdir(w.output, 0o700))
	for _, e := range entries {
		if err == nil && !strings.HasPrefix(e.Name(), workspacePrefix) {
			err = os.Symlink(filepath.Join(shared, e.Name()), filepath.Join(w.work, e.Name()))
		}
	}
	if err != nil {
		w.remove()
	}
	return w, err
}

// remove may fail without harm: what is left goes with the program's other files.
func (w workspace) remove() { _ = os.RemoveAll(w.root) }

func (w workspace) saveSideFiles(t *mapreduce.Task) error {
	files := os.DirFS(w.output)
	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			return err
		} else if !entry.Type().IsRegular() {
			return mapreduce.Permanent(fmt.Errorf("%s in mapreduce_task_output_dir is not a plain file", name))
		}
		file, err := files.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		return t.SaveFile(name, file)
	})
}

// shippedNames returns what the files and archives that are sent with the job are called in tasks.
func shippedNames(c *conf.Conf) (names []string) {
	for _, entry := range slices.Concat(conf.Files.Get(c), conf.Archives.Get(c)) {
		names = append(names, entry[strings.LastIndexAny(strings.TrimRight(entry, "/"), "/#")+1:])
	}
	return names
}

// environment returns the job's settings as variables, under their present and former names.
func (s *script) environment(t *mapreduce.Task, w workspace) []string {
	values := map[string]string{}
	set := func(value string, keys ...string) {
		for _, key := range keys {
			values[key] = value
		}
	}
	for key := range s.conf.Values() {
		values[key], _ = s.conf.Lookup(key)
	}
	for _, d := range conf.Declarations() {
		if value, isSet := s.conf.Lookup(d.Key); isSet || value != "" && !strings.HasPrefix(d.Key, "millrace.") && !strings.Contains(value, "${") {
			set(value, append([]string{d.Key}, d.Former...)...)
		}
	}
	maps.DeleteFunc(values, func(key, _ string) bool { return isCredential(key) })
	s.describeTask(t, w, set)

	var env []string
	limit := conf.EnvironmentLimit.Get(s.conf)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		value := values[key]
		if limit >= 0 && len(value) > limit {
			value = value[:limit]
			t.Log().Warn("cut a setting short in the environment", "key", key, "limit", conf.EnvironmentLimit.Key)
		}
		env = append(env, variableName(key)+"="+value)
	}
	extra := conf.MapEnvironment
	if s.role == reducing {
		extra = conf.ReduceEnvironment
	}
	for _, variable := range extra.Get(s.conf) {
		if strings.IndexByte(variable, '=') > 0 {
			env = append(env, os.ExpandEnv(variable)) // Hadoop allows PATH=$PATH:more here.
		}
	}
	return slices.Concat(env, []string{"PWD=" + w.work, "TMPDIR=" + w.temp}, s.Env)
}

// isCredential picks out the framework's secrets. A user's own settings are for the script.
func isCredential(key string) bool {
	area, _, _ := strings.Cut(key, ".")
	return conf.IsSecret(key) && slices.Contains([]string{"fs", "dfs", "hadoop", "ssl", "millrace"}, area)
}

func (s *script) describeTask(t *mapreduce.Task, w workspace, set func(value string, keys ...string)) {
	kind := "m"
	if s.role == reducing {
		kind = "r"
	}
	task := fmt.Sprintf("%s_%s_%06d", strings.TrimPrefix(t.ProgramID(), "job_"), kind, t.Partition())
	set(t.ProgramID(), "mapreduce.job.id", "mapred.job.id")
	set("task_"+task, "mapreduce.task.id", "mapred.tip.id")
	set(fmt.Sprintf("attempt_%s_%d", task, t.Try()), "mapreduce.task.attempt.id", "mapred.task.id")
	set(strconv.Itoa(t.Partition()), "mapreduce.task.partition", "mapred.task.partition")
	set(strconv.FormatBool(s.role != reducing), "mapreduce.task.ismap", "mapred.task.is.map")
	set(strconv.Itoa(s.reducers), conf.Reducers.Key, "mapred.reduce.tasks")
	set(dfs.User(s.conf), "mapreduce.job.user.name", "user.name")
	set(t.Dir(), "mapreduce.job.local.dir", "job.local.dir")
	set(hadoopURI(s.Output), "mapreduce.output.fileoutputformat.outputdir", "mapred.output.dir")
	inputs := make([]string, len(s.Inputs))
	for i, path := range s.Inputs {
		inputs[i] = hadoopURI(path)
	}
	set(strings.Join(inputs, ","), "mapreduce.input.fileinputformat.inputdir", "mapred.input.dir")
	output := w.output
	if !strings.HasPrefix(conf.DefaultFS.Get(s.conf), "file:") { // A bare path would mean one in that store.
		output = "file://" + output
	}
	set(output, "mapreduce.task.output.dir", "mapred.work.output.dir")
	if files := t.Split().Files; len(files) == 1 {
		set(hadoopURI(files[0].Path), "mapreduce.map.input.file", "map.input.file")
		set(strconv.FormatInt(files[0].Start, 10), "mapreduce.map.input.start", "map.input.start")
		set(strconv.FormatInt(files[0].Length, 10), "mapreduce.map.input.length", "map.input.length")
	}
}

// hadoopURI spells a qualified path as Hadoop does.
func hadoopURI(path string) string {
	if local, ok := strings.CutPrefix(path, "file://"); ok {
		return "file:" + local
	}
	return path
}

func variableName(key string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' {
			return r
		}
		return '_'
	}, key)
}
