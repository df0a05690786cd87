package millrace

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/millrace-project/millrace/"

// layers is the table in docs/architecture.md, from the bottom up. A package may depend,
// directly or not, only on its own layer and those before it. An entry covers its subpackages.
var layers = [][]string{
	{"internal/plan", "conf"},
	{"internal/shuffle", "internal/table", "internal/ship", "internal/codec", "internal/transport", "dfs"},
	{"internal/executor", "internal/scheduler", "internal/commit"},
	{"internal/driver", "internal/runner", "internal/protocol"},
	{"internal/flow"},
	{"mapreduce"},
	{"rdd", "mapreduce/format", "mapreduce/streaming", "mapreduce/text"},
	{"examples"},
	{"jobtracker", "tasktracker", "dfs/namenode", "dfs/datanode", "internal/web"},
	{"cmd"},
}

func within(pkg, root string) bool { return pkg == root || strings.HasPrefix(pkg, root+"/") }

// layerOf returns -1 for a small helper package that is in no layer.
func layerOf(pkg string) int {
	layer, longest := -1, 0
	for i, roots := range layers {
		for _, root := range roots {
			if within(pkg, root) && len(root) > longest {
				layer, longest = i, len(root)
			}
		}
	}
	return layer
}

func TestImportsRunOneWay(t *testing.T) {
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}}|{{join .Imports " "}}|{{join .Deps " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(strings.ReplaceAll(string(listing), module, "@")) {
		columns := strings.Split(line, "|")
		pkg := strings.TrimPrefix(columns[0], "@")
		imports, deps := strings.Fields(columns[1]), strings.Fields(columns[2])
		for _, dep := range deps {
			if dep, ours := strings.CutPrefix(dep, "@"); ours && layerOf(pkg) >= 0 && layerOf(dep) > layerOf(pkg) {
				t.Errorf("%s depends on %s, which is in a higher layer", pkg, dep)
			}
		}
		if within(pkg, "examples") && slices.ContainsFunc(imports, func(dep string) bool { return within(dep, "@internal") }) {
			t.Errorf("%s must use only the public API", pkg)
		}
		if pkg == "jobtracker" && slices.Contains(deps, "@internal/executor") {
			t.Error("the jobtracker must not link the executor, since it runs no user code")
		}
	}
}
