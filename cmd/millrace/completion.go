package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/examples"
)

// The scripts hand the words typed so far to `millrace completion words`, and fall back on
// file names. The library's own scheme knows neither settings nor Hadoop-style options, and
// runs the half-typed command if it holds a "--".
var completionScripts = map[string]string{
	"bash": `_millrace() {
	COMPREPLY=($(millrace completion words -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
	[[ ${COMPREPLY[0]-} == *= ]] && compopt -o nospace 2>/dev/null
	return 0
}
complete -o default -F _millrace millrace
`,
	"zsh": `_millrace() {
	local -a found=(${(f)"$(millrace completion words -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
	if [[ $found[1] == *= ]]; then compadd -S '' -a found; else compadd -a found || _files; fi
}
compdef _millrace millrace
`,
	"fish": `complete -c millrace -a '(millrace completion words -- (commandline -opc)[2..] (commandline -ct) 2>/dev/null)'
`,
}

func printCompletion(c *cli.Context) error {
	args := c.Args().Slice()
	if len(args) > 2 && args[0] == "words" {
		for _, word := range completions(c.App.VisibleCommands(), args[2:]) {
			fmt.Println(word)
		}
		return nil
	}
	script := completionScripts[c.Args().First()]
	if script == "" {
		return misuse(c, "name the shell: bash, zsh or fish")
	}
	fmt.Print(script)
	return nil
}

// completions returns what the last of words could be.
func completions(commands []*cli.Command, words []string) (found []string) {
	last := len(words) - 1
	i := slices.IndexFunc(commands, func(command *cli.Command) bool { return command.HasName(words[0]) })
	switch {
	case last == 0:
		for _, command := range commands {
			found = append(found, command.Names()...)
		}
	case i < 0:
	case words[last-1] == "-D":
		for _, setting := range conf.Declarations() {
			found = append(found, setting.Key+"=")
		}
	case words[0] == "example" && last == 1:
		for _, e := range examples.All() {
			found = append(found, e.Name)
		}
	case strings.HasPrefix(words[last], "-"):
		found = optionsOf(commands[i])
	}
	found = slices.DeleteFunc(found, func(word string) bool { return !strings.HasPrefix(word, words[last]) })
	slices.Sort(found)
	return slices.Compact(found)
}

// optionsOf also reads the help text, since commands in Hadoop's style declare no flags.
func optionsOf(command *cli.Command) (options []string) {
	for _, f := range command.VisibleFlags() {
		options = append(options, "--"+f.Names()[0])
	}
	help := strings.Join([]string{"", command.ArgsUsage, command.UsageText, command.Description}, " ")
	for _, match := range regexp.MustCompile(`[\s\[|](--?[A-Za-z][\w-]*)`).FindAllStringSubmatch(help, -1) {
		options = append(options, match[1])
	}
	return options
}
