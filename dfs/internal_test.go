package dfs

import (
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/colinmarc/hdfs/v2"
	"google.golang.org/protobuf/proto"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/hdfswire/pb"
)

// Heartbeat does what an HDFS writer does when it has been idle for a while.
func Heartbeat(w Writer) { w.(*hdfsWriter).pipeline.heartbeat() }

func TestLibraryInternals(t *testing.T) {
	client := new(hdfs.Client)
	if !privateField(client, "namenode").Type().Implements(reflect.TypeFor[executor]()) {
		t.Error("the namenode connection has no Execute")
	}
	privateField(client, "options").Addr().Interface().(*hdfs.ClientOptions).User = "kept"
	options := privateField(withDialer(client, new(dialer).dial), "options").Interface().(hdfs.ClientOptions)
	if options.User != "kept" || options.DatanodeDialFunc == nil || visibleLength(new(hdfs.FileReader)) != 0 {
		t.Errorf("the copy has the options %+v", options)
	}
	// Nothing checks the signature of a linked name.
	module, err := os.ReadFile("../go.mod")
	if err != nil || !strings.Contains(string(module), "github.com/colinmarc/hdfs/v2 v2.14.0") {
		t.Errorf("colinmarc/hdfs has changed: compare its wrapDatanodeDial with ours, then update this test (%v)", err)
	}
}

// Hadoop 2.7, which the other tests run, predates erasure coding.
func TestErasureCodedStatus(t *testing.T) {
	var status pb.FileStatus
	policy := fields{}.text(1, "RS-6-3-1024k").number(4, 1)
	if err := (proto.UnmarshalOptions{AllowPartial: true}).Unmarshal(fields{}.text(17, string(policy)), &status); err != nil {
		t.Fatal(err)
	}
	if err := erasureCoded(newerFields(&status)); !errors.Is(err, ErrErasureCoded) || !strings.Contains(err.Error(), "RS-6-3-1024k") {
		t.Errorf("got %v", err)
	}
	if err := erasureCoded(newerFields(new(pb.FileStatus))); err != nil {
		t.Errorf("a replicated file gives %v", err)
	}
}

func TestQualify(t *testing.T) {
	t.Chdir("/")
	onHDFS, _ := conf.New(map[string]string{"fs.defaultFS": "hdfs://nn:9000/", "millrace.dfs.user": "ann"})
	for _, c := range []struct {
		conf       *conf.Conf
		path, want string
	}{
		{nil, "a/../b/", "file:///b"},
		{nil, "12:00/a%20b#?", "file:///12:00/a%20b#?"},
		{nil, "file:/a", "file:///a"},
		{nil, "S3://bucket", "s3a://bucket/"},
		{onHDFS, "data", "hdfs://nn:9000/user/ann/data"},
		{onHDFS, "hdfs:///a//b", "hdfs://nn:9000/a/b"},
		{onHDFS, "hdfs://other/../a", "hdfs://other/a"},
		{onHDFS, "file:///a", "file:///a"},
		{nil, "", "a path is empty"},
		{nil, "hdfs:///a", "names no server"},
		{nil, "file://data/a", "three slashes"},
		{nil, "gs://bucket/a", `unknown file system "gs"`},
		{nil, "s3a://key:secret@bucket/a", "may not hold a user name or key"},
	} {
		got, err := Qualify(c.conf, c.path)
		if got != c.want && (err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret")) {
			t.Errorf("%q gives %q, %v; want %s", c.path, got, err, c.want)
		}
	}
}

func TestNamenodeAddresses(t *testing.T) {
	c, _ := conf.New(map[string]string{
		"dfs.ha.namenodes.ha": "b, a", "dfs.namenode.rpc-address.ha.a": "one:1", "dfs.namenode.rpc-address.ha.b": "two",
		"dfs.namenode.rpc-address.federated": "three:3", "dfs.ha.namenodes.broken": "a",
	})
	for authority, want := range map[string]string{"ha": "two:8020,one:1", "federated": "three:3", "host": "host:8020", "[::1]": "[::1]:8020"} {
		if got, err := namenodesOf(c, authority); got != want {
			t.Errorf("%s gives %q, %v", authority, got, err)
		}
	}
	if _, err := namenodesOf(c, "broken"); err == nil || !strings.Contains(err.Error(), "dfs.namenode.rpc-address.broken.a is not set") {
		t.Errorf("got %v", err)
	}
}
