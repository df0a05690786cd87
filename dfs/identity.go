package dfs

import (
	"cmp"
	"os"
	"os/user"
	"strconv"

	"github.com/millrace-project/millrace/conf"
)

// User returns the name under which c acts in HDFS.
func User(c *conf.Conf) string {
	if name := cmp.Or(conf.StorageUser.Get(c), os.Getenv("HADOOP_USER_NAME")); name != "" {
		return name
	}
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return strconv.Itoa(os.Getuid())
}

// WithIdentity returns c with this process's user name and storage credentials written into
// it, so that tasks on other hosts act as the submitter and never as their tasktracker.
// Wherever settings are shown, those for which [conf.IsSecret] holds must be masked.
func WithIdentity(c *conf.Conf) (*conf.Conf, error) {
	return c.With(map[string]string{conf.StorageUser.Key: User(c)})
}
