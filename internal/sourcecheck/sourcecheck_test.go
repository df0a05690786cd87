package sourcecheck

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// Each line of a test program that should be reported ends with: // want "part of the message"
func TestPrograms(t *testing.T) {
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip("needs the go command")
	}
	for _, name := range []string{"faulty", "sound"} {
		t.Run(name, func(t *testing.T) {
			program, err := Find(t.Context(), "testdata/"+name, nil, nil)
			if err != nil {
				t.Fatal(err)
			}
			problems, err := program.Check()
			if err != nil {
				t.Fatal(err)
			}
			wanted := expectations(t, program.Files)
			for _, p := range problems {
				place := fmt.Sprintf("%s:%d", p.Position.Filename, p.Position.Line)
				if want, ok := wanted[place]; !ok || !strings.Contains(p.Message, want) {
					t.Errorf("unexpected: %v", p)
				}
				delete(wanted, place)
			}
			for place, want := range wanted {
				t.Errorf("%s: missing %q", place, want)
			}
		})
	}
}

func expectations(t *testing.T, files []string) map[string]string {
	wanted := map[string]string{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for i, line := range strings.Split(string(text), "\n") {
			if _, want, ok := strings.Cut(line, "// want "); ok {
				wanted[fmt.Sprintf("%s:%d", file, i+1)] = strings.Trim(want, `"`)
			}
		}
	}
	return wanted
}
