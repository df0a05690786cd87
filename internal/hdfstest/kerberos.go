package hdfstest

import (
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

const realm = "MILLRACE.TEST"

// A KDC is MIT's Kerberos server, with the users hdfs (a cluster's superuser) and alice.
type KDC struct {
	// Keytab holds every principal's key.
	Keytab string

	dir, prefix string
}

// StartKDC starts a KDC, and points KRB5_CONFIG at it until the test ends.
func StartKDC(t testing.TB) *KDC {
	t.Helper()
	k := &KDC{dir: t.TempDir(), prefix: installed(t, "MIT Kerberos", "krb5")}
	k.Keytab = filepath.Join(k.dir, "all.keytab")
	address := freeAddress(t)
	writeFile(t, k.dir+"/krb5.conf", fmt.Sprintf(`[libdefaults]
  default_realm = %[1]s
  dns_lookup_kdc = false
  dns_lookup_realm = false
  udp_preference_limit = 1
[realms]
  %[1]s = {
    kdc = %[2]s
  }
`, realm, address))
	writeFile(t, k.dir+"/kdc.conf", fmt.Sprintf(`[realms]
  %[1]s = {
    kdc_listen = %[2]s
    kdc_tcp_listen = %[2]s
    database_name = %[3]s/principals
    key_stash_file = %[3]s/stash
    supported_enctypes = aes256-cts-hmac-sha1-96:normal
  }
[logging]
  kdc = STDERR
`, realm, address, k.dir))
	t.Setenv("KRB5_CONFIG", k.dir+"/krb5.conf")
	run(t, k.command("sbin/kdb5_util", "create", "-s", "-P", "test"))
	for _, principal := range []string{"hdfs/localhost", "HTTP/localhost", "hdfs", "alice"} {
		run(t, k.command("sbin/kadmin.local", "-p", "admin", "addprinc", "-randkey", principal))
		run(t, k.command("sbin/kadmin.local", "-p", "admin", "ktadd", "-k", k.Keytab, principal))
	}
	await(t, []*Server{serve(t, k.command("sbin/krb5kdc", "-n"), k.dir+"/kdc.log")}, func() error {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			conn.Close()
		}
		return err
	})
	return k
}

func (k *KDC) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(k.prefix, program), args...)
	cmd.Env = append(os.Environ(), "KRB5_KDC_PROFILE="+k.dir+"/kdc.conf")
	return cmd
}

// Kinit returns the name of a new ticket cache that holds a user's ticket.
func (k *KDC) Kinit(t testing.TB, user string) string {
	t.Helper()
	cache := "FILE:" + filepath.Join(t.TempDir(), "tickets")
	run(t, k.command("bin/kinit", "-c", cache, "-k", "-t", k.Keytab, user))
	return cache
}

// secure adds to a cluster's settings. Datanodes on unprivileged ports insist on HTTPS.
func (k *KDC) secure(t testing.TB, c *Cluster, client, server map[string]string) {
	c.jvmOptions = []string{"-Djava.security.krb5.conf=" + k.dir + "/krb5.conf"}
	keystore := filepath.Join(c.dir, "keystore")
	run(t, exec.Command(filepath.Join(filepath.Dir(c.java), "keytool"), "-genkeypair", "-keyalg", "RSA", "-dname", "CN=localhost",
		"-keystore", keystore, "-storepass", "testing", "-keypass", "testing"))
	writeSite(t, c.dir+"/conf/ssl-server.xml", map[string]string{
		"ssl.server.keystore.location": keystore, "ssl.server.keystore.password": "testing", "ssl.server.keystore.keypassword": "testing",
	})
	keys, err := os.ReadFile(k.Keytab)
	check(t, err)
	keytab := filepath.Join(c.dir, "keytab") // So that a test may remove the KDC's.
	writeFile(t, keytab, string(keys))
	maps.Copy(client, map[string]string{
		"hadoop.security.authentication":  "kerberos",
		"dfs.namenode.kerberos.principal": "hdfs/localhost@" + realm,
		"dfs.data.transfer.protection":    "privacy",
		"millrace.kerberos.keytab":        k.Keytab,
		"millrace.kerberos.principal":     "hdfs@" + realm,
	})
	maps.Copy(server, map[string]string{
		"dfs.datanode.kerberos.principal":           "hdfs/localhost@" + realm,
		"dfs.web.authentication.kerberos.principal": "HTTP/localhost@" + realm,
		"dfs.namenode.keytab.file":                  keytab,
		"dfs.datanode.keytab.file":                  keytab,
		"dfs.block.access.token.enable":             "true",
		"dfs.encrypt.data.transfer.cipher.suites":   "AES/CTR/NoPadding",
		"dfs.http.policy":                           "HTTPS_ONLY",
		"dfs.namenode.https-address":                "127.0.0.1:0",
		"dfs.datanode.https.address":                "127.0.0.1:0",
	})
}
