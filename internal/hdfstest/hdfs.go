package hdfstest

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
)

// Options describe a cluster.
type Options struct {
	// Datanodes is 1 by default. Datanode N, from 1, has the host name 127.0.0.N.
	Datanodes int
	// HA gives the cluster a name service with an active namenode and a standby.
	HA bool
	// KDC makes the cluster demand Kerberos, and encrypt the data it transfers.
	KDC *KDC
	// Settings are added to those of the servers alone.
	Settings map[string]string
}

// A Cluster is Apache HDFS 2.7.4 on loopback. It ends with its test.
type Cluster struct {
	URI string
	// Conf makes the cluster the default file system, for its superuser. ConfDir holds the same.
	Conf    *conf.Conf
	ConfDir string

	Namenodes, Datanodes []*Server

	dir, java, jars string
	jvmOptions      []string
}

const serverPackage = "org.apache.hadoop.hdfs.server."

// Start starts a cluster, which takes several seconds, and waits until it can be written to.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	c := &Cluster{jars: installed(t, "Apache HDFS", "hdfs/pyspark/jars"), java: installed(t, "Java 8", "jdk8/bin/java"), dir: t.TempDir()}
	datanodes := cmp.Or(options.Datanodes, 1)
	client := map[string]string{"dfs.replication": strconv.Itoa(datanodes)}
	server := map[string]string{
		"hadoop.tmp.dir":        c.dir,
		"dfs.namenode.name.dir": "file://" + c.dir + "/name${node}",
		"dfs.datanode.data.dir": "file://" + c.dir + "/data${node}",
		"dfs.datanode.hostname": "127.0.0.${node}",

		"dfs.namenode.http-address": "127.0.0.1:0",
		"dfs.datanode.address":      "127.0.0.1:0",
		"dfs.datanode.ipc.address":  "127.0.0.1:0",
		"dfs.datanode.http.address": "127.0.0.1:0",
		"dfs.webhdfs.enabled":       "false",

		"dfs.heartbeat.interval":                               "1",
		"dfs.namenode.acls.enabled":                            "true",
		"dfs.namenode.safemode.extension":                      "0",
		"dfs.namenode.replication.considerLoad":                "false",
		"dfs.namenode.fs-limits.min-block-size":                "512",
		"dfs.namenode.datanode.registration.ip-hostname-check": "false",
	}
	c.URI = "hdfs://" + freeAddress(t)
	if options.HA {
		c.URI = "hdfs://pair"
		client["dfs.nameservices"], client["dfs.ha.namenodes.pair"] = "pair", "nn1,nn2"
		for _, id := range []string{"nn1", "nn2"} {
			client["dfs.namenode.rpc-address.pair."+id] = freeAddress(t)
			server["dfs.namenode.http-address.pair."+id] = freeAddress(t)
		}
		server["dfs.ha.namenode.id"] = "nn${node}"
		server["dfs.namenode.shared.edits.dir"] = "file://" + c.dir + "/edits"
	}
	client["fs.defaultFS"] = c.URI
	if options.KDC != nil {
		options.KDC.secure(t, c, client, server)
	}
	maps.Copy(server, client)
	maps.Copy(server, options.Settings)
	c.configure(t, client, server)

	run(t, c.command(1, serverPackage+"namenode.NameNode", "-format", "-nonInteractive"))
	if options.HA {
		check(t, os.CopyFS(c.dir+"/name2", os.DirFS(c.dir+"/name1")))
		c.Namenodes = append(c.Namenodes, c.serve(t, 1, "namenode.NameNode"))
	}
	c.Namenodes = append(c.Namenodes, c.serve(t, len(c.Namenodes)+1, "namenode.NameNode"))
	for node := range datanodes {
		c.Datanodes = append(c.Datanodes, c.serve(t, node+1, "datanode.DataNode"))
	}
	if options.HA {
		c.Activate(t, 0)
	}
	await(t, slices.Concat(c.Namenodes, c.Datanodes), func() error { return c.probe(t) })
	return c
}

func (c *Cluster) configure(t testing.TB, client, server map[string]string) {
	c.ConfDir = filepath.Join(c.dir, "client")
	writeSite(t, c.ConfDir+"/core-site.xml", client)
	var err error
	c.Conf, err = conf.Load(c.ConfDir)
	check(t, err)
	// Each file overrides only its own defaults, and those listen on every interface.
	writeSite(t, c.dir+"/conf/core-site.xml", server)
	writeSite(t, c.dir+"/conf/hdfs-site.xml", server)
	writeFile(t, c.dir+"/conf/log4j.properties",
		"log4j.rootLogger=WARN,err\nlog4j.appender.err=org.apache.log4j.ConsoleAppender\nlog4j.appender.err.layout=org.apache.log4j.SimpleLayout\n")
	for _, name := range []string{"hdfs", "datanode", "static"} {
		check(t, os.MkdirAll(c.dir+"/conf/webapps/"+name, 0o777)) // The servers want these, even empty.
	}
}

func (c *Cluster) command(node int, args ...string) *exec.Cmd {
	options := []string{"-Xmx512m", "-Xverify:none", "-Djava.io.tmpdir=" + c.dir, "-Dnode=" + strconv.Itoa(node), "-cp", c.dir + "/conf:" + c.jars + "/*"}
	return exec.Command(c.java, slices.Concat(quickStart, c.jvmOptions, options, args)...)
}

func (c *Cluster) serve(t testing.TB, node int, class string) *Server {
	return serve(t, c.command(node, serverPackage+class), fmt.Sprintf("%s/%s%d.log", c.dir, class, node))
}

// Activate makes Namenodes[i] the active one. The other must be dead or standing by.
func (c *Cluster) Activate(t testing.TB, i int) {
	t.Helper()
	await(t, c.Namenodes[i:i+1], func() error {
		out, err := c.command(i+1, "org.apache.hadoop.hdfs.tools.DFSHAAdmin", "-transitionToActive", "--forceactive", fmt.Sprint("nn", i+1)).CombinedOutput()
		if err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		return nil
	})
}

// probe succeeds once a block reaches every datanode.
func (c *Cluster) probe(t testing.TB) error {
	ctx := t.Context()
	fsys, name, err := dfs.Resolve(ctx, c.Conf, "/probe")
	if err == nil {
		err = dfs.WriteFile(ctx, fsys, name, []byte("probe"))
	}
	if err != nil {
		return err
	}
	blocks, err := fsys.(dfs.Locator).Blocks(ctx, name)
	if err == nil && len(blocks[0].Hosts) < len(c.Datanodes) {
		err = fmt.Errorf("the only datanodes are %v", blocks[0].Hosts)
	}
	return cmp.Or(fsys.Remove(ctx, name), err)
}
