package dfs

import (
	"cmp"
	"encoding/base64"
	"os"
	"os/user"
	"strconv"

	"github.com/millrace-project/millrace/conf"
)

// User returns the name under which c acts in HDFS.
func User(c *conf.Conf) string {
	if usesKerberos(c) {
		if name := newKerberosLogin(c).user(); name != "" {
			return name
		}
	}
	if name := cmp.Or(conf.StorageUser.Get(c), os.Getenv("HADOOP_USER_NAME")); name != "" {
		return name
	}
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return strconv.Itoa(os.Getuid())
}

// WithIdentity returns c with this process's user name and storage credentials written into
// it. Under the result, no process looks for credentials of its own, so tasks on other hosts
// act as the submitter and never as their tasktracker. Wherever settings are shown, those for
// which [conf.IsSecret] holds must be masked.
func WithIdentity(c *conf.Conf) (*conf.Conf, error) {
	if conf.IdentitySealed.Get(c) {
		return c, nil
	}
	values := s3FromEnvironment(c)
	values[conf.StorageUser.Key] = User(c)
	values[conf.IdentitySealed.Key] = "true"
	if usesKerberos(c) {
		// A program that never touches HDFS needs no ticket. One that does is told there.
		if settings, secret, err := newKerberosLogin(c).load(); err == nil {
			encode := base64.StdEncoding.EncodeToString
			values[conf.KerberosCredentials.Key] = encode(settings) + ":" + encode(secret)
		}
	}
	return c.With(values)
}
