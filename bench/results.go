package main

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/klauspost/cpuid/v2"
	"github.com/pbnjay/memory"

	"github.com/millrace-project/millrace/bench/internal/digest"
)

// resultsVersion is the version of the saved form.
const resultsVersion = 1

// results are what one run of the benchmark found.
type results struct {
	Version  int
	Machine  string
	Scale    float64
	Runs     int
	Settings []string `json:",omitempty"`
	// Borrowed is set if the peers' times are from an earlier run.
	Borrowed bool `json:",omitempty"`
	Rows     []row
}

// A row holds one workload's results.
type row struct {
	Workload string
	StartUp  bool `json:",omitempty"`
	// Seconds has the systems whose output was right: ways, and peers as in "spark RDD".
	Seconds  map[string]float64
	Problems []string `json:",omitempty"`
	// Output is what every system must give, and OutputOf is the system that gave it first.
	OutputOf string
	Output   digest.Digest
}

func newResults(o options) *results {
	machine := fmt.Sprintf("%d cores of %s, %d GiB, %s/%s, %s", runtime.NumCPU(), cpuid.CPU.BrandName,
		memory.TotalMemory()>>30, runtime.GOOS, runtime.GOARCH, runtime.Version())
	return &results{Version: resultsVersion, Machine: machine, Scale: o.scale, Runs: o.runs, Settings: o.settings, Borrowed: o.against != nil}
}

func loadResults(file string) (*results, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var r results
	if err := json.Unmarshal(data, &r); err != nil || r.Version != resultsVersion {
		return nil, fmt.Errorf("%s does not hold results that this benchmark can read; make it again with -save", file)
	}
	return &r, nil
}

// save writes the results to a file, if one is named.
func (r *results) save(file string) error {
	if file == "" {
		return nil
	}
	data, err := json.MarshalIndent(r, "", "\t")
	if err != nil {
		return err
	}
	return os.WriteFile(file, data, 0o644)
}

// peersRow starts a workload's row, with what r has from the peers. r may be nil.
func (r *results) peersRow(workload string) row {
	fresh := row{Workload: workload, Seconds: map[string]float64{}}
	if r != nil {
		if i := slices.IndexFunc(r.Rows, func(saved row) bool { return saved.Workload == workload }); i >= 0 {
			fresh.adoptPeers(r.Rows[i], true)
		}
	}
	return fresh
}

// adoptPeers copies the expected output and the peers' times from another row.
func (r *row) adoptPeers(from row, withHadoop bool) {
	if from.OutputOf != "" {
		r.Output, r.OutputOf = from.Output, from.OutputOf
	}
	for system, seconds := range from.Seconds {
		if isPeer(system) && (withHadoop || system != hadoop) {
			r.Seconds[system] = seconds
		}
	}
}

func isPeer(system string) bool {
	peer, _, _ := strings.Cut(system, " ")
	return slices.Contains(peerNames, peer)
}

// fastestSpark returns the time and name of Spark's fastest API, or zero if Spark has no time.
func (r row) fastestSpark() (seconds float64, api string) {
	for system, s := range r.Seconds {
		if name, ok := strings.CutPrefix(system, spark+" "); ok && (seconds == 0 || s < seconds) {
			seconds, api = s, name
		}
	}
	return seconds, api
}
