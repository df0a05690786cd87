package clustertest_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/clustertest"
	mr "github.com/millrace-project/millrace/mapreduce"
)

var soakJobs = flag.Int("soak.programs", 8, "programs in TestSoak")

// TestSoak runs many programs, up to 50 at once, and checks that the daemons are left as they were.
func TestSoak(t *testing.T) {
	c := clustertest.Start(t, settings{conf.ExecutorMemory.Key: "64m"})
	daemons := append([]*clustertest.Daemon{c.JobTracker}, c.Trackers...)
	run := func(programs, atOnce int) {
		var waits []func() error
		for i := range programs {
			if i >= atOnce {
				check(t, waits[i-atOnce]())
			}
			waits = append(waits, background(func() error {
				d, err := mr.Open(t.Context(), c.Conf)
				if err != nil {
					return err
				}
				got, counters, err := mr.NewJob(mr.Slice(upTo(records), 6), byRemainder, sum).Reducers(3).Collect(d)
				if err == nil && len(got) != keys {
					err = fmt.Errorf("got %d keys", len(got))
				}
				return errors.Join(mappedOnce(counters, err), d.Close())
			}))
		}
		for _, wait := range waits[max(programs-atOnce, 0):] {
			check(t, wait())
		}
		awaitClean(t, c)
	}
	var descriptors []int
	for _, d := range daemons {
		descriptors = append(descriptors, d.Descriptors())
	}
	for range 4 {
		run(*soakJobs/4, 50)
		for i, d := range daemons {
			// Each tracker keeps the connection on which it downloaded the program.
			eventually(t, "descriptors are closed", func() bool { return d.Descriptors() <= descriptors[i]+6 })
			t.Logf("%s on %s: %d descriptors (%d at first), %d MiB", d.Role, d.Host, d.Descriptors(), descriptors[i], d.Resident()>>20)
		}
	}
	if n := strings.Count(string(must(os.ReadFile(c.JobTracker.LogPath()))), "receiving an artifact"); n != 1 {
		t.Errorf("the executable was uploaded %d times", n)
	}
}
