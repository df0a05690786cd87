package clustertest_test

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/clustertest"
	"github.com/millrace-project/millrace/internal/driver"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/protocol"
	"github.com/millrace-project/millrace/internal/transport"
	mr "github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
)

var hostsDefaults = flag.Bool("hosts.defaults", false, "run TestSeparateHosts with the default time-outs and limits, which takes minutes")

type partition struct {
	name string
	cut  func(*clustertest.Cluster) error
	// outage is how long it lasts, in network time-outs. With 0, jobs must finish in spite of it.
	outage time.Duration
}

// Each list strikes one cluster in turn. The cut between workers is last, as it leaves one of them set aside.
var partitions = map[string][]partition{
	"workers": {
		{"a tasktracker", func(c *clustertest.Cluster) error { return c.Network.Cut(c.Trackers[2].Host) }, 0},
		{"a worker from the masters", func(c *clustertest.Cluster) error {
			return c.Network.Cut(c.Trackers[0].Host, c.JobTracker.Host, c.NameNode.Host)
		}, 0},
		{"one worker from another", func(c *clustertest.Cluster) error { return c.Network.Cut(c.Trackers[0].Host, c.Trackers[1].Host) }, 0},
	},
	"others": {
		{"3% of packets", func(c *clustertest.Cluster) error { return c.Network.Lose(3) }, 0},
		{"a datanode", func(c *clustertest.Cluster) error { return c.Network.Cut(c.DataNodes[2].Host) }, 0},
		{"the jobtracker", func(c *clustertest.Cluster) error { return c.Network.Cut(c.JobTracker.Host) }, 4},
		{"the namenode", func(c *clustertest.Cluster) error { return c.Network.Cut(c.NameNode.Host) }, 3},
	},
}

func partitionSettings() settings {
	if *hostsDefaults {
		return settings{conf.DFSHeartbeat.Key: "3"}
	}
	unit := time.Second
	if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		unit *= 3
	}
	// A busy machine misses such short time-outs now and then, so the limits are raised.
	return settings{
		conf.NetworkTimeout.Key: unit.String(), conf.TrackerExpiry.Key: (2 * unit).String(), conf.SocketTimeout.Key: (3 * unit).String(),
		conf.DriverExpiry.Key: "5m", conf.MaxAttempts.Key: "100", conf.MaxLosses.Key: "100",
	}
}

// gatedLoad waits at the gate with at least half of its reducers yet to fetch.
func gatedLoad(g gate) workload {
	return workload{name: "gated", sums: true, run: func(d *mr.Driver, out string) (mr.Counters, error) {
		return mr.NewJob(format.Text("/in"), parseByRemainder, mr.Setup(g, sumAfterGate)).Reducers(reducers).Save(d, mr.Dest{Path: out}, format.TSV)
	}}
}

// TestSeparateHosts cuts links in the middle of jobs, on hosts that share only the test's gates.
func TestSeparateHosts(t *testing.T) {
	t.Parallel()
	for name, list := range partitions {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if !clustertest.Isolate(t) {
				return
			}
			b, g := newBench(t, clustertest.Options{Separate: true, Settings: partitionSettings()}), gate(t.TempDir())
			g.open(t)
			b.run([]workload{rddLoad, gatedLoad(g)}, undisturbed)
			for _, p := range list {
				// A busy machine may miss a time-out and have a tasktracker set aside, whose links are then idle.
				for try := 1; !p.strike(t, b); try++ {
					if try == 4 {
						t.Fatalf("cutting off %s dropped no packet", p.name)
					}
					for _, tracker := range b.cluster.Trackers {
						tracker.Kill()
						check(t, tracker.Start())
					}
					awaitTrackers(t, b.cluster)
				}
			}
			awaitClean(t, b.cluster)
		})
	}
}

// strike reports whether the fault was felt.
func (p partition) strike(t *testing.T, b *bench) bool {
	c, g := b.cluster, gate(t.TempDir())
	var cut time.Time
	var healed error
	t.Log("cutting off", p.name)
	b.run([]workload{rddLoad, gatedLoad(g)}, func(func() bool) {
		g.await(t, 4) // A missed time-out may have set one tasktracker aside.
		check(t, p.cut(c))
		cut = time.Now()
		if g.open(t); p.outage > 0 {
			time.Sleep(p.outage * conf.NetworkTimeout.Get(c.Conf))
			healed = c.Network.Heal()
		}
	})
	t.Logf("right %v after the cut", time.Since(cut).Round(time.Second/10))
	if p.outage == 0 {
		healed = c.Network.Heal()
	}
	awaitTrackers(t, c)
	if !errors.Is(healed, clustertest.ErrNothingDropped) {
		check(t, healed)
	}
	return healed == nil
}

func awaitTrackers(t *testing.T, c *clustertest.Cluster) {
	jobs := client(t, c)
	eventually(t, "every tasktracker is back", func() bool {
		cluster, _ := driver.Call(t.Context(), jobs, protocol.Cluster, struct{}{})
		return len(cluster.Trackers) == 3
	})
}

func readSecretAndFile(t *mr.Task, private string, emit func(string)) error {
	if _, err := os.Stat(private); err == nil {
		emit("this host can see " + private)
	}
	secret, err := t.Secret("PASSWORD")
	if err != nil {
		return err
	}
	return readShipped(t, "table", func(table string) { emit(table + " " + secret) })
}

func TestHostsShareOnlyTheSuppliedSecret(t *testing.T) {
	t.Parallel()
	if !clustertest.Isolate(t) {
		return
	}
	c := clustertest.StartWith(t, clustertest.Options{Separate: true, HDFS: true})
	table, password := filepath.Join(c.ConfDir, "table"), filepath.Join(c.ConfDir, "password")
	check(t, os.WriteFile(table, []byte("shipped"), 0o600))
	check(t, os.WriteFile(password, []byte("correct horse"), 0o600))
	d := open(t, c.Conf, settings{conf.Files.Key: table, conf.Secrets.Key: "PASSWORD=" + password})
	private := slices.Repeat([]string{table, filepath.Join(c.ConfDir, "jobtracker")}, 6)
	got, _, err := mr.NewMapJob(mr.Slice(private, 12), readSecretAndFile).Collect(d)
	if err != nil || !slices.Equal(got, slices.Repeat([]string{"shipped correct horse"}, 12)) {
		t.Errorf("got %q, %v", got, err)
	}

	g := gate(t.TempDir())
	g.open(t)
	id := must(driver.Deploy(t.Context(), c.Conf, driver.Deployment{Executable: must(os.Executable()), Args: []string{string(g), "/deployed"}}))
	if status := must(client(t, c).Wait(t.Context(), id)); status.State != plan.Succeeded {
		t.Errorf("a deployed program ended as %+v", status)
	}
	check(t, sameLines(c.Conf, "/deployed", wantedSums()))

	other := must(c.Conf.With(settings{conf.SecretFile.Key: filepath.Join(t.TempDir(), "secret")}))
	must(transport.EnsureSecret(other))
	_, err = mr.Open(t.Context(), other)
	wantError(t, err, transport.ErrWrongSecret.Error())
}

func TestFullScratchDisks(t *testing.T) {
	t.Parallel()
	if !clustertest.Isolate(t) {
		return
	}
	b := newBench(t, clustertest.Options{Settings: settings{}})
	c, loads := b.cluster, []workload{spillingLoad}
	var disks []clustertest.Disk
	for _, tracker := range c.Trackers {
		disks = append(disks, tracker.SmallDisk(t, tracker.ScratchDir()))
	}
	b.run(loads, undisturbed)
	awaitClean(t, c)

	var frees []func() error
	for _, disk := range disks {
		frees = append(frees, must(disk.Fill()))
	}
	_, err := spillingLoad.run(open(t, c.Conf, nil), "/never")
	wantError(t, err, "no space left on device")
	wantError(t, sameLines(c.Conf, "/never", nil), "no such file")

	check(t, frees[0]())
	b.run(loads, undisturbed)
	check(t, frees[1]())
	check(t, frees[2]())
}
