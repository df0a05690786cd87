package tasktracker

import (
	"fmt"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/internal/runner"
)

// The tests of whole clusters are in internal/clustertest.

func TestOutputKeepsTheCauseAndTheEnd(t *testing.T) {
	var sent strings.Builder
	o := &output{send: func(data []byte) { sent.Write(data) }, masker: runner.Masker([]string{"hunter2"}), prefix: "h: ", limit: 1000}
	flood := "fatal error: concurrent map writes\n" + strings.Repeat("goroutine 7 [select]\n", 10_000)
	for _, piece := range []string{flood, "password hun", "ter2"} {
		fmt.Fprint(o, piece)
	}
	o.close()
	tail, crash := o.ending()
	if !strings.HasPrefix(crash, "fatal error: concurrent map writes\n") || len(crash) > 2*tailSize || len(tail) != tailSize {
		t.Errorf("the crash is %d bytes, starting %.40q, and the tail %d", len(crash), crash, len(tail))
	}
	if got := sent.String(); len(got) > 2200 || !strings.Contains(got, "too fast to keep") || !strings.HasSuffix(got, "h: password ********\n") {
		t.Errorf("sent %q", got)
	}
}
