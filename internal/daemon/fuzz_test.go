package daemon

import (
	"slices"
	"strings"
	"testing"
)

// FuzzWorkers checks that nothing in a workers file can reach ssh as an option, or a shell as syntax.
func FuzzWorkers(f *testing.F) {
	f.Add([]byte("\ufeffa.example # first\r\n::1\rA.example\n"))
	f.Add([]byte("\xff\xfea\x00"))
	f.Add([]byte("fe80::1%a;b"))
	f.Fuzz(func(t *testing.T, file []byte) {
		hosts, err := parseWorkers("workers", file)
		if err != nil {
			return
		}
		for _, host := range hosts {
			if host[0] == '-' || strings.ContainsAny(host, " \t\n\x00/;|&$`'\"\\<>()@") {
				t.Fatalf("accepted the host %q", host)
			}
		}
		if again, err := parseWorkers("workers", []byte(strings.Join(hosts, "\n"))); err != nil || !slices.Equal(again, hosts) {
			t.Fatalf("%q came back as %q, %v", hosts, again, err)
		}
	})
}
