package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/bench/internal/peers"
)

// report prints the results as Markdown. A time that was not measured is zero, and shows as nothing.
func (r *results) report(w io.Writer) {
	fmt.Fprintf(w, "Scale %g on %s. %s.\n", r.Scale, r.Machine, peers.Versions)
	fmt.Fprintf(w, "Times are in seconds, and Millrace's are medians of %d. A ratio is the peer's time divided by Millrace's.\n", r.Runs)
	if len(r.Settings) > 0 {
		fmt.Fprintf(w, "Millrace ran with `%s`, not its defaults.\n", strings.Join(r.Settings, " "))
	}
	if r.Borrowed {
		fmt.Fprintln(w, "The peers' times are from an earlier run, so these are not side-by-side results.")
	}
	r.reportPeers(w)
	r.reportStartUp(w)
	r.reportScaling(w)
	r.reportWays(w)
	r.reportExceptions(w)
}

func (r *results) reportPeers(w io.Writer) {
	var table [][]string
	var overSpark, overDuckDB []float64
	for _, row := range r.Rows {
		if row.StartUp {
			continue
		}
		ours, duck, classic := row.Seconds[library], row.Seconds[duckDB], row.Seconds[hadoop]
		theirs, api := row.fastestSpark()
		table = append(table, []string{
			row.Workload, seconds(ours), seconds(theirs), api, times(ratio(theirs, ours)),
			seconds(duck), times(ratio(duck, ours)), seconds(classic), times(ratio(classic, ours)),
		})
		overSpark, overDuckDB = append(overSpark, ratio(theirs, ours)), append(overDuckDB, ratio(duck, ours))
	}
	if len(table) > 1 {
		table = append(table, []string{"**Geometric mean**", "", "", "", times(geometricMean(overSpark)), "", times(geometricMean(overDuckDB)), "", ""})
	}
	printTable(w, []string{"Workload", "Millrace", "Warm Spark", "Faster API", "Ratio", "DuckDB", "Ratio", "Hadoop", "Ratio"}, table)
}

func (r *results) reportStartUp(w io.Writer) {
	var table [][]string
	for _, row := range r.Rows {
		if row.StartUp {
			ours, duck := row.Seconds[library], row.Seconds[duckDB]
			theirs, _ := row.fastestSpark()
			table = append(table, []string{row.Workload, seconds(ours), seconds(theirs), times(ratio(theirs, ours)), seconds(duck), times(ratio(duck, ours))})
		}
	}
	printTable(w, []string{"Whole process", "Millrace", "Spark", "Ratio", "DuckDB", "Ratio"}, table)
}

func (r *results) reportScaling(w io.Writer) {
	var table [][]string
	for _, row := range r.Rows {
		if one, two := row.Seconds[oneCore], row.Seconds[twoCores]; one+two > 0 {
			table = append(table, []string{row.Workload, seconds(one), seconds(two), times(ratio(one, two))})
		}
	}
	printTable(w, []string{"Scaling", "One core", "Two cores", "Speed-up"}, table)
}

// reportWays sets the ways side by side, if any but the library was timed.
func (r *results) reportWays(w io.Writer) {
	var ways []string
	for _, y := range allWays {
		if y.cpus == "" && slices.ContainsFunc(r.Rows, func(row row) bool { return row.Seconds[y.name] > 0 }) {
			ways = append(ways, y.name)
		}
	}
	if len(ways) == 0 || slices.Equal(ways, []string{library}) {
		return
	}
	var table [][]string
	for _, row := range r.Rows {
		theirs, _ := row.fastestSpark()
		cells := []string{row.Workload}
		for _, name := range ways {
			cell := seconds(row.Seconds[name])
			if overSpark := ratio(theirs, row.Seconds[name]); overSpark > 0 {
				cell += " (" + times(overSpark) + ")"
			}
			cells = append(cells, cell)
		}
		table = append(table, cells)
	}
	printTable(w, append([]string{"Way in (ratio to local Spark)"}, ways...), table)
}

// reportExceptions lists where a peer wins, what failed, and what no peer has vouched for.
func (r *results) reportExceptions(w io.Writer) {
	wins := map[string][]string{}
	var unchecked, problems []string
	for _, row := range r.Rows {
		fastestSpark, _ := row.fastestSpark()
		for peer, theirs := range map[string]float64{"Spark": fastestSpark, "DuckDB": row.Seconds[duckDB], "Hadoop": row.Seconds[hadoop]} {
			if theirs > 0 && theirs < row.Seconds[library] {
				wins[peer] = append(wins[peer], row.Workload)
			}
		}
		if !isPeer(row.OutputOf) {
			unchecked = append(unchecked, row.Workload)
		}
		for _, problem := range row.Problems {
			problems = append(problems, fmt.Sprintf("%s on %s", row.Workload, problem))
		}
	}
	list := func(heading, separator string, items []string) {
		if len(items) > 0 {
			fmt.Fprintf(w, "\n%s%s\n", heading, strings.Join(items, separator))
		}
	}
	for _, peer := range []string{"Spark", "Hadoop", "DuckDB"} {
		list(peer+" is faster on: ", ", ", wins[peer])
	}
	list("Not checked against a peer's output: ", ", ", unchecked)
	list("**Failed:**\n\n- ", "\n- ", problems)
}

// printTable leaves out the columns that are empty, and a table that has nothing else.
func printTable(w io.Writer, header []string, rows [][]string) {
	lines := make([]string, len(rows)+2)
	for column, title := range header {
		if !slices.ContainsFunc(rows, func(row []string) bool { return row[column] != "" }) {
			continue
		}
		rule := "---:"
		if column == 0 {
			rule = "---"
		}
		lines[0] += "| " + title + " "
		lines[1] += "|" + rule
		for i, row := range rows {
			lines[i+2] += "| " + row[column] + " "
		}
	}
	if strings.Count(lines[1], "|") > 1 {
		fmt.Fprintf(w, "\n%s|\n", strings.Join(lines, "|\n"))
	}
}

// ratio is zero unless both times were measured.
func ratio(theirs, ours float64) float64 {
	if ours == 0 {
		return 0
	}
	return theirs / ours
}

// geometricMean passes over zeros.
func geometricMean(ratios []float64) float64 {
	var sum, n float64
	for _, r := range ratios {
		if r > 0 {
			sum, n = sum+math.Log(r), n+1
		}
	}
	if n == 0 {
		return 0
	}
	return math.Exp(sum / n)
}

func seconds(s float64) string { return figure(s, "") }

func times(ratio float64) string { return figure(ratio, "×") }

// figure shows three significant digits, or three decimals if those are fewer.
func figure(x float64, unit string) string {
	if x == 0 {
		return ""
	}
	return fmt.Sprintf("%.*f%s", min(max(2-int(math.Floor(math.Log10(x))), 0), 3), x, unit)
}
