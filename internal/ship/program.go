package ship

import "github.com/millrace-project/millrace/internal/image"

// PluginVariable is the environment variable that tells a loader which plugin to run. Its
// arguments are all the job's own, so a loader is started just as an executable would be.
const PluginVariable = "MILLRACE_PLUGIN"

// ProgramFiles returns paths from which this process can read its own program: the executable
// and, if that is a loader, the plugin. Another process runs the same program by starting a
// copy of the executable, with [PluginVariable] naming a copy of the plugin.
func ProgramFiles() (executable, plugin string, err error) { return image.Files() }
