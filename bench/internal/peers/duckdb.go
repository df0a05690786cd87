package peers

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"text/template"
	"time"

	"github.com/millrace-project/millrace/bench/internal/process"
)

//go:embed duckdb.sql
var scriptText string

var scripts = template.Must(template.New("").Parse(scriptText))

// InstallDuckDB installs DuckDB if it is missing.
func (p Peers) InstallDuckDB(ctx context.Context) error {
	return p.install(ctx, "duckdb", "bin/duckdb", "duckdb-cli=1.5.1")
}

// HasSQL reports whether DuckDB can do a job.
func HasSQL(job string) bool { return scripts.Lookup(job) != nil }

// DuckDB runs a job as SQL, and times the whole process.
func (p Peers) DuckDB(ctx context.Context, job Job) (time.Duration, error) {
	var args []string
	for _, arg := range job.Args {
		if info, err := os.Stat(arg); err == nil && info.IsDir() {
			arg = filepath.Join(arg, "*")
		}
		args = append(args, quote(arg))
	}
	var script strings.Builder
	if err := scripts.ExecuteTemplate(&script, job.Name, args); err != nil {
		return 0, err
	}
	fmt.Fprintf(&script, "\nCOPY (FROM result) TO %s (delimiter '\\t', quote '', escape '', header false);\n", quote(filepath.Join(job.Out, "part-00000")))
	if err := os.Mkdir(job.Out, 0o755); err != nil {
		return 0, err
	}
	cmd := process.Command(ctx, filepath.Join(p.Home, "duckdb/bin/duckdb"), "-bail", "-no-init")
	cmd.Dir, cmd.Stdin = p.Scratch, strings.NewReader(script.String())
	elapsed, err := process.Time(cmd)
	if err != nil {
		return 0, err
	}
	return flush(job.Out, elapsed)
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
