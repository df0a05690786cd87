// Package logmining filters a log once, caches what is left, and queries that repeatedly.
package logmining

import (
	"fmt"
	"strings"

	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/rdd"
)

// Run prints how many lines hold ERROR and then, for each term, how many of those hold it too.
func Run(d *mapreduce.Driver, args []string) error {
	if len(args) < 1 {
		return mapreduce.Usage("LOGS [TERM...]")
	}
	errors := rdd.TextFile(d, args[0]).Filter(holding("ERROR")).Cache()
	for _, term := range append([]string{"ERROR"}, args[1:]...) {
		n, err := errors.Filter(holding(term)).Count()
		if err != nil {
			return err
		}
		fmt.Printf("%s\t%d\n", term, n)
	}
	return nil
}

func holding(term string) func(string) bool {
	return mapreduce.Bind(term, func(term string) func(string) bool {
		return func(line string) bool { return strings.Contains(line, term) }
	})
}
