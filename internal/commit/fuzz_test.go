package commit

import (
	"path"
	"reflect"
	"strings"
	"testing"
)

func FuzzManifest(f *testing.F) {
	f.Add(manifestV1)
	f.Add("millrace commit -1 \"job\"\nend\n")
	f.Fuzz(func(t *testing.T, text string) {
		named := manifest{job: "job", steps: []step{{verb: publish, name: "a" + strings.ReplaceAll(text, "/", "")}}}
		if back, err := decodeManifest(string(named.encode())); err != nil || back.steps[0].name != named.steps[0].name {
			t.Fatalf("as a name it came back as %q, %v", back, err)
		}
		m, err := decodeManifest(text)
		if err != nil {
			return
		}
		for _, s := range m.steps {
			if !strings.HasPrefix(path.Join("/out", s.name)+"/", "/out/") {
				t.Fatalf("the step %q leaves the output", s)
			}
		}
		if again, err := decodeManifest(string(m.encode())); err != nil || !reflect.DeepEqual(again, m) {
			t.Fatalf("%q came back as %q, %v", m, again, err)
		}
	})
}
