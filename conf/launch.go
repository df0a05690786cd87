package conf

import "time"

// Settings of the start and stop scripts.
var (
	ManagedDFS = declare("millrace.dfs.managed", "false", boolean,
		"Whether fs.defaultFS is Millrace's own namenode, which start-all.sh then starts, with a datanode on each worker.")
	SSHCommand = declare("millrace.ssh.command", "ssh -o BatchMode=yes -o ConnectTimeout=10", text,
		"The shell command that reaches another host, whose name and a command are added to it.")
	SSHAlways = declare("millrace.ssh.always", "false", boolean,
		"Whether the scripts use ssh for this machine's own addresses too, as when the daemons run under another account.")
	InstallDir = declare("millrace.install.dir", ".local/share/millrace", text,
		"Where the scripts copy the millrace binary on other hosts. A relative path starts from the home directory there.")
	StartTimeout = declare("millrace.start.timeout", "2m", duration(time.Second),
		"How long the scripts wait for a daemon to be ready.")
)
