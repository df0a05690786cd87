package console

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/internal/plan"
)

// Summary prints counters as [FormatCounters] does, and nothing if there are none.
func (c *Console) Summary(counters plan.Counters) {
	if text := FormatCounters(counters); text != "" {
		c.Println(text)
	}
}

var builtInGroups = []string{plan.FileGroup, plan.JobGroup, plan.TaskGroup}

// FormatCounters lays counters out as Hadoop does, since scripts search for NAME=VALUE. The
// user's own groups come last, where the eye lands. Built-in counters that are zero are left out.
func FormatCounters(counters plan.Counters) string {
	rank := func(c plan.Counter) int {
		if slices.Contains(builtInGroups, c.Group) {
			return 0
		}
		return 1
	}
	names := slices.SortedFunc(maps.Keys(counters), func(a, b plan.Counter) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Name, b.Name))
	})
	names = slices.DeleteFunc(names, func(c plan.Counter) bool { return rank(c) == 0 && counters[c] == 0 })
	if len(names) == 0 {
		return ""
	}
	var text strings.Builder
	fmt.Fprintf(&text, "Counters: %d", len(names))
	for i, name := range names {
		if i == 0 || name.Group != names[i-1].Group {
			fmt.Fprintf(&text, "\n\t%s", name.Group)
		}
		fmt.Fprintf(&text, "\n\t\t%s=%d", name.Name, counters[name])
	}
	return Printable(text.String())
}
