package main

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/examples"
	"github.com/millrace-project/millrace/mapreduce"
)

func exampleCommand() *cli.Command {
	return &cli.Command{
		Name:            "example",
		Usage:           "run a bundled example",
		UsageText:       "millrace example NAME [-D key=value]... ARGS...",
		Description:     listExamples() + "\nExample:\n\n  millrace example wordcount README.md counts",
		SkipFlagParsing: true,
		Action:          runExample,
	}
}

func listExamples() string {
	var list strings.Builder
	table := tabwriter.NewWriter(&list, 0, 0, 2, ' ', 0)
	for _, e := range examples.All() {
		fmt.Fprintf(table, "  %s %s\t%s\n", e.Name, e.Arguments, e.Summary)
	}
	_ = table.Flush() // A strings.Builder cannot fail.
	return "The examples are:\n\n" + list.String()
}

func runExample(c *cli.Context) error {
	name := c.Args().First()
	if name == "" || isHelpFlag(name) {
		return showHelp(c)
	}
	for _, e := range examples.All() {
		if e.Name == name {
			return cli.Exit("", mapreduce.Execute(name, c.Args().Tail(), e.Run))
		}
	}
	return cli.Exit(fmt.Sprintf("there is no example %q. %s", name, listExamples()), 2)
}
