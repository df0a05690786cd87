package inputs

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func made(t *testing.T, dir, name string, scale float64) []byte {
	t.Helper()
	if err := Make(dir, name, scale); err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// Published figures are comparable only while these stay the same.
func TestStandardInputsNeverChange(t *testing.T) {
	for name, want := range map[string]string{
		"edges.txt":   "5b13e98d31e97beb",
		"pages.txt":   "25c2096a10ea50b1",
		"points.txt":  "3197610c311a022c",
		"records.txt": "6f7616565b9fb689",
		"text.txt":    "13a96e4ae694ffa2",
		"visits.txt":  "16a80c49fea1a052",
	} {
		if got := fmt.Sprintf("%x", sha256.Sum256(made(t, t.TempDir(), name, 0.001)))[:16]; got != want {
			t.Errorf("%s has the hash %s, want %s", name, got, want)
		}
	}
}

func TestAnInputIsKeptUntilItsScaleChanges(t *testing.T) {
	dir := t.TempDir()
	made(t, dir, "urls.txt", 0.001)
	if err := os.WriteFile(filepath.Join(dir, "urls.txt"), []byte("kept"), 0o644); err != nil {
		t.Fatal(err)
	}
	if got := made(t, dir, "urls.txt", 0.001); string(got) != "kept" {
		t.Error("the input was made again at the same scale")
	}
	if lines := bytes.Count(made(t, dir, "urls.txt", 0.002), []byte("\n")); lines != int(0.002*all["urls.txt"].size) {
		t.Errorf("at another scale, the input has %d lines", lines)
	}
}
