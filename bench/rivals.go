package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/millrace-project/millrace/bench/internal/peers"
	"github.com/millrace-project/millrace/dfs"
)

const (
	spark  = "spark"
	hadoop = "hadoop"
	duckDB = "duckdb"
)

var peerNames = []string{spark, hadoop, duckDB}

// rivals turns workloads into trials of the chosen peers.
type rivals struct {
	peers.Peers
	options options
	spark   *peers.JVM
	// timed holds rows by peerKey, since two workloads may be the same job to the peers.
	timed map[string]row
}

func (w workload) peerKey() string { return w.peerJob + " " + strings.Join(w.args(""), " ") }

func (r *rivals) chosen(peer string) bool { return slices.Contains(r.options.peers, peer) }

func (r *rivals) install(ctx context.Context) error {
	r.timed = map[string]row{}
	if r.chosen(duckDB) {
		if err := r.InstallDuckDB(ctx); err != nil {
			return err
		}
	}
	if r.chosen(spark) || r.chosen(hadoop) {
		return r.InstallJVM(ctx)
	}
	return nil
}

func (r *rivals) trials(ctx context.Context, w workload, out string) (trials []trial) {
	job := peers.Job{Name: w.peerJob, Args: w.args(r.options.inputDir()), Out: out}
	add := func(t trial, run func() (time.Duration, error)) {
		t.run, t.store, t.out = run, dfs.Local, out
		trials = append(trials, t)
	}
	// Spark is last, so that its idle JVM is not there while the others are timed.
	if r.chosen(duckDB) && peers.HasSQL(job.Name) {
		add(trial{system: duckDB, warmUps: 1, runs: r.options.runs, patience: 5 * time.Second},
			func() (time.Duration, error) { return r.DuckDB(ctx, job) })
	}
	if r.chosen(hadoop) && w.hadoop {
		add(trial{system: hadoop, runs: 1}, func() (time.Duration, error) { return r.Hadoop(ctx, job) })
	}
	if !r.chosen(spark) {
		return trials
	}
	for _, api := range w.sparkAPIs {
		add(trial{system: spark + " " + api, warmUps: 1, runs: 1}, func() (time.Duration, error) {
			if w.startUp {
				return r.SparkProcess(ctx, api, job)
			}
			return r.warmSpark(ctx, api, job)
		})
	}
	return trials
}

func (r *rivals) warmSpark(ctx context.Context, api string, job peers.Job) (elapsed time.Duration, err error) {
	if r.spark == nil {
		if r.spark, err = r.StartSpark(ctx); err != nil {
			r.spark = nil
			return 0, err
		}
	}
	if elapsed, err = r.spark.Spark(api, job); err != nil {
		_ = r.stopSpark() // The job's error is the one that explains.
	}
	return elapsed, err
}

func (r *rivals) stopSpark() error {
	if r.spark == nil {
		return nil
	}
	defer func() { r.spark = nil }()
	return r.spark.Close()
}
