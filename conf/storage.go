package conf

import (
	"strings"
	"time"
)

// Settings of the storage clients.
var (
	StorageUser = declare("millrace.dfs.user", "", text,
		"The user that HDFS sees without Kerberos. By default $HADOOP_USER_NAME, else the login name.")
	HomePrefix = declare("dfs.user.home.dir.prefix", "/user", text,
		"The parent of home directories, from which relative HDFS paths start.")
	OutputLease = declare("millrace.output.lease", "60s", duration(time.Second),
		"How long a job's claim on an output in HDFS or S3 may go unrenewed before another job takes it over.")
)

// IsSecret reports whether a key's value must never be shown or logged.
func IsSecret(key string) bool {
	key = strings.ToLower(key)
	for _, word := range []string{"secret", "password", "credential", "token", "access.key", "encryption.key", "account.key"} {
		if strings.Contains(key, word) {
			return true
		}
	}
	return false
}
