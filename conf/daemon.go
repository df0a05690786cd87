package conf

import (
	"errors"
	"log/slog"
	"strings"
)

// Settings of every daemon.
var (
	SecretFile = declare("millrace.secret.file", "${hadoop.tmp.dir}/secret", text,
		"The file that holds the cluster's secret. The master makes it at first start; workers and clients need a copy.")
	DaemonHost = declare("millrace.daemon.host", "127.0.0.1", text,
		"The name or address at which others reach this tasktracker or datanode. start-all.sh sets it from the workers file.")
	BindHost = declare("millrace.daemon.bind.host", "", text,
		"The address that a daemon listens on, such as 0.0.0.0, if not the one at which others reach it.")
	LogLevel = declare("millrace.log.level", "info", logLevel,
		"The least level that daemons log: debug, info, warn or error.")
	LogSize = declare("millrace.log.max.size", "64m", size,
		"The size at which a daemon's log is rotated, rounded up to whole mebibytes.")
	LogBackups = declare("millrace.log.backups", "5", atLeast(1),
		"How many rotated logs a daemon keeps.")
)

func logLevel(s string) (level slog.Level, err error) {
	if level.UnmarshalText([]byte(strings.TrimSpace(s))) != nil {
		return 0, errors.New("want debug, info, warn or error")
	}
	return level, nil
}
