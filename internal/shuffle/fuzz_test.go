package shuffle

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/internal/fuzztest"
	"github.com/millrace-project/millrace/internal/plan"
)

// FuzzFile checks that whatever becomes of a file and its index, a partition is right or its map is blamed.
func FuzzFile(f *testing.F) {
	env := newEnv(f, 1<<20, 0)
	env.Compress = true
	want := []record{{0, "key", "value"}, {1, "packed", strings.Repeat("v", 300)}}
	write(env, mapName(0), want, len(want), true, Disk)
	out, _ := env.Store.get(mapName(0))
	good, err := os.ReadFile(out.path)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(good)
	f.Fuzz(func(t *testing.T, file []byte) {
		if err := os.WriteFile(out.path, file, 0o600); err != nil {
			t.Fatal(err)
		}
		for p := range want {
			var got []record
			fuzztest.Bounded(t, 8<<20, func() {
				err = catch(func() { got = readAll(env.Fetch(1, []plan.MapOutput{{Attempt: mapName(0).Attempt}}, p, true), p) })
			})
			if err == nil && !slices.Equal(got, want[p:p+1]) || err != nil && (!errors.As(err, new(*FetchError)) || slices.Equal(file, good)) {
				t.Fatalf("partition %d: got %v, %v", p, got, err)
			}
		}
	})
}
