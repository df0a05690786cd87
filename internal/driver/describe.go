package driver

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/internal/ship"
)

// readSecrets collects what [conf.Secrets] names. The setting holds no values, so none shows in a command line.
func readSecrets(c *conf.Conf) (map[string]string, error) {
	secrets := map[string]string{}
	for _, entry := range conf.Secrets.Get(c) {
		name, file, fromFile := strings.Cut(entry, "=")
		value, set := os.LookupEnv(name)
		if fromFile {
			content, err := os.ReadFile(file)
			if err != nil {
				// The path is left out, in case it is the secret itself.
				return nil, fmt.Errorf("%s: cannot read the file given for %s; write NAME=FILE, or just NAME for an environment variable", conf.Secrets.Key, name)
			}
			value = strings.TrimRight(strings.TrimPrefix(string(content), "\ufeff"), "\r\n") // As an editor may have saved it.
		} else if !set {
			return nil, fmt.Errorf("%s names %s, but that environment variable is not set", conf.Secrets.Key, name)
		}
		secrets[name] = value
	}
	return secrets, nil
}

// describe says what may be shown of a program that is started by command.
func describe(c *conf.Conf, options Options, command []string, masker *strings.Replacer) plan.ProgramStarted {
	host, _ := os.Hostname()
	started := plan.ProgramStarted{
		Name: cmp.Or(masker.Replace(conf.JobName.Get(c)), options.Name, filepath.Base(cmp.Or(os.Getenv(ship.PluginVariable), command[0]))),
		User: dfs.User(c), Host: host, Settings: c.Values(),
	}
	mask := func(text string) string {
		return masker.Replace(runner.Masker(runner.SecretsWithin(text)).Replace(text))
	}
	for key, value := range started.Settings {
		if conf.IsSecret(key) {
			value = runner.Mask
		}
		started.Settings[key] = mask(value)
	}
	if plugin := os.Getenv(ship.PluginVariable); plugin != "" {
		command = append([]string{"millrace", "submit", plugin}, command[1:]...) // What the user would type.
	}
	if end := len(command) - len(options.Args); options.Args != nil && end > 0 && slices.Equal(command[end:], options.Args) {
		if started.OptionsEnd = end; command[end-1] == "--" {
			started.OptionsEnd--
		}
	}
	for i, arg := range command {
		if key, _, ok := strings.Cut(arg, "="); ok && namesSecret(key) {
			arg = key + "=" + runner.Mask
		} else if i > 0 && wantsSecret(command[i-1]) && !strings.HasPrefix(arg, "--") {
			arg = runner.Mask
		}
		started.Command = append(started.Command, mask(arg))
	}
	return started
}

// namesSecret judges what an argument has before its "=". A path is no key, but a URL's parameter is.
func namesSecret(before string) bool {
	key := before[strings.LastIndexAny(before, "?;")+1:]
	return !strings.Contains(key, "/") && conf.IsSecret(key)
}

// wantsSecret reports whether arg is a flag such as --password, whose value is the next argument.
func wantsSecret(arg string) bool {
	return strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") && namesSecret(arg)
}
