package ship

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/millrace-project/millrace/internal/image"
)

// PluginVariable is the environment variable that tells a loader which plugin to run. Its
// arguments are all the job's own, so a loader is started just as an executable would be.
const PluginVariable = "MILLRACE_PLUGIN"

// ProgramFiles returns paths from which this process can read its own program: the executable
// and, if that is a loader, the plugin. Another process runs the same program by starting a
// copy of the executable, with [PluginVariable] naming a copy of the plugin.
func ProgramFiles() (executable, plugin string, err error) { return image.Files() }

// ProgramHash identifies the build of the running program. It is computed at the first call.
func ProgramHash() (string, error) { return programHash() }

var programHash = sync.OnceValues(func() (string, error) {
	executable, plugin, err := ProgramFiles()
	hash := sha256.New()
	for _, name := range []string{executable, plugin} {
		if name != "" && err == nil {
			err = copyFile(hash, name)
		}
	}
	if err != nil {
		return "", fmt.Errorf("reading the running program: %w", err)
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
})

func copyFile(w io.Writer, name string) error {
	f, err := os.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(w, f)
	return err
}
