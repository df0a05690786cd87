//go:build !linux

package image

import "os"

// reach is more than the size of any program, and less than its distance from the Go heap.
const reach = 1 << 30

// findModules takes the program to be one executable, which the system moves as a whole.
func findModules() ([]module, error) {
	base := anchor() - min(anchor(), reach)
	return []module{{base: base, readOnly: []span{{base, anchor() + reach}}}}, nil
}

// Files returns the path of the running program. Only on Linux can it have a plugin.
func Files() (executable, plugin string, err error) {
	executable, err = os.Executable()
	return executable, "", err
}
