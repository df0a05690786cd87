package events

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/millrace-project/millrace/internal/console"
	"github.com/millrace-project/millrace/internal/plan"
)

func cell(text string) string { return strings.Join(strings.Fields(console.Printable(text)), " ") }

// WriteList prints a table of programs.
func WriteList(w io.Writer, programs []Summary) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "JOB\tSTATE\tSTARTED\tTOOK\tUSER\tNAME")
	for _, p := range programs {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", cell(p.ID), p.State, p.Started.Local().Format(time.DateTime), FormatSeconds(p.Seconds), cell(p.User), cell(p.Name))
	}
	return table.Flush()
}

// WriteReport prints what a program's page shows.
func WriteReport(w io.Writer, r Report) error {
	var text strings.Builder
	fmt.Fprintf(&text, "%s (%s): %s, %s\nStarted %s by %s on %s\n", r.ID, r.Name, r.State, FormatSeconds(r.Seconds), r.Started.Local().Format(time.DateTime), r.User, r.Host)
	if r.Error != "" {
		fmt.Fprintln(&text, r.Error)
	}
	if r.EarlierStages > 0 {
		fmt.Fprintf(&text, "\n%d earlier stages are left out.", r.EarlierStages)
	}
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nSTAGE\tSTATE\tTASKS\tFAILED\tTOOK\tMEDIAN\tSLOWEST\tREAD\tSHUFFLE IN\tSPILLED\tNAME")
	for _, s := range r.Stages {
		size := func(c plan.Counter) string { return humanize.IBytes(uint64(s.Counters[c])) }
		fmt.Fprintf(table, "%d\t%s\t%d/%d\t%d\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", s.ID, cmp.Or(s.State, "not run"), s.Done, s.Tasks, s.Failed,
			FormatSeconds(s.Seconds), FormatSeconds(s.Durations.Median), FormatSeconds(s.Durations.Max),
			size(plan.BytesRead), size(plan.ReduceShuffleBytes), size(plan.SpilledBytes), cell(s.Name))
	}
	table.Flush()
	sections := []string{console.FormatCounters(r.Counters), FormatFindings(r.Findings)}
	for _, a := range r.Failures {
		failure := fmt.Sprintf("Task %d of %s failed on %s (%s): %s", a.Index, a.StageName, a.Host, a.ID, a.Error)
		if log := strings.TrimRight(a.Log, "\n"); log != "" {
			failure += "\n  " + strings.ReplaceAll(log, "\n", "\n  ")
		}
		sections = append(sections, strings.TrimSpace(failure+"\n"+FormatRerun(a)))
	}
	for _, section := range sections {
		if section != "" {
			fmt.Fprintf(&text, "\n%s\n", section)
		}
	}
	_, err := io.WriteString(w, console.Printable(text.String()))
	return err
}

// FormatFindings returns the findings as lines, or "" if there are none.
func FormatFindings(findings []Finding) string {
	if len(findings) == 0 {
		return ""
	}
	text := "Findings:"
	for _, f := range findings {
		text += "\n  * " + f.Problem + "\n    " + f.Remedy
	}
	return text
}

// FormatRerun returns the lines that say how to run a failed task again, or "" if that is not known.
func FormatRerun(a Attempt) string {
	if a.Rerun == "" {
		return ""
	}
	return "To run just that task again, locally and publishing nothing:\n  " + a.Rerun
}
