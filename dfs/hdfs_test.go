package dfs_test

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/fspath"
	"github.com/millrace-project/millrace/internal/hdfstest"
	"github.com/millrace-project/millrace/internal/minidfs"
	"github.com/millrace-project/millrace/internal/storetest"
)

// killUnderLoad kills two of three datanodes in turn, under writers and a reader. With several
// writers, the victim is at different places in their pipelines; with lengths that differ, some
// next send data and some only close.
func killUnderLoad(t *testing.T, d dir, kill func(i int)) {
	ctx := t.Context()
	d = d.With(conf.BlockSize.Key, "4m", conf.Replication.Key, "3")
	data := storetest.Noise(5<<20 + 100)
	d.Write(tree{"before": string(data)})
	r, err := d.FS.Open(ctx, d.Join("before"))
	check(t, err)
	defer r.Close()
	var read bytes.Buffer
	for round := range 2 {
		const cut = 2560 << 10
		writers, lengths := make([]dfs.Writer, 6), []int{cut, cut + 1, len(data)}
		for i := range writers {
			writers[i], err = d.FS.Create(ctx, d.Join(fmt.Sprint(round, i)), dfs.CreateOptions{})
			check(t, err)
			check(t, errorOf(writers[i].Write(data[:cut])))
			if i >= 3 {
				dfs.Heartbeat(writers[i]) // Leaves nothing unacknowledged.
			}
		}
		check(t, errorOf(io.CopyN(&read, r, 100_000)))
		kill(round)
		dfs.Heartbeat(writers[5])
		for i, w := range writers {
			want := data[:lengths[i%3]]
			check(t, errorOf(w.Write(want[cut:])))
			check(t, w.Close())
			if got, err := dfs.ReadFile(ctx, d.FS, d.Join(fmt.Sprint(round, i))); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("round %d, writer %d: %d bytes of %d: %v", round, i, len(got), len(want), err)
			}
		}
		// Other settings make another client, which has yet to learn of the death.
		d.With(conf.Umask.Key, fmt.Sprint(round)).Write(tree{fmt.Sprint("after", round): "text"})
	}
	if check(t, errorOf(io.Copy(&read, r))); !bytes.Equal(read.Bytes(), data) {
		t.Error("the reader got other bytes")
	}
	kill(2)
	d = d.With(conf.NamenodeRetry.Key, "1s") // Our namenode has clients wait for a datanode to return.
	fails(t, errorOf(dfs.ReadFile(ctx, d.FS, d.Join("before"))), nil, "before", "no replica")
	fails(t, dfs.WriteFile(ctx, d.FS, d.Join("last"), data), nil, "last")
	fails(t, errorOf(d.FS.Stat(ctx, d.Join("last"))), fs.ErrNotExist)
}

func TestDatanodesDie(t *testing.T) {
	t.Parallel()
	cluster := minidfs.Start(t, minidfs.Options{Datanodes: 3})
	killUnderLoad(t, storetest.Open(t, cluster.Conf, cluster.URI+"/test"), func(i int) { check(t, cluster.Datanodes[i].Stop()) })
}

func TestApacheDatanodesDie(t *testing.T) {
	t.Parallel()
	cluster := hdfstest.Start(t, hdfstest.Options{Datanodes: 3})
	killUnderLoad(t, storetest.Open(t, cluster.Conf, "/test"), func(i int) { cluster.Datanodes[i].Kill() })
}

func TestApacheFailover(t *testing.T) {
	t.Parallel()
	cluster := hdfstest.Start(t, hdfstest.Options{HA: true})
	d := storetest.Open(t, cluster.Conf, "hdfs://pair/test").With(conf.NamenodeRetry.Key, "5m", conf.BlockSize.Key, "1m")
	data := storetest.Noise(3 << 20)
	w, err := d.FS.Create(t.Context(), d.Join("across"), dfs.CreateOptions{})
	check(t, err)
	check(t, errorOf(w.Write(data[:1500_000])))
	cluster.Namenodes[0].Kill()
	waiting := make(chan error)
	go func() { waiting <- d.FS.MkdirAll(t.Context(), d.Join("during")) }()
	cluster.Activate(t, 1)
	check(t, <-waiting)
	check(t, errorOf(w.Write(data[1500_000:])))
	check(t, w.Close())
	// A new client tries the dead namenode first.
	d.With(conf.Umask.Key, "0").Expect(tree{"across": string(data), "during/": ""})
}

func TestApacheKerberos(t *testing.T) {
	kdc := hdfstest.StartKDC(t)
	cluster := hdfstest.Start(t, hdfstest.Options{KDC: kdc})
	ctx, data := t.Context(), string(storetest.Noise(700_000))
	admin := storetest.Open(t, cluster.Conf, "/user/alice")
	check(t, admin.FS.(dfs.Editor).Chown(ctx, admin.Name, "alice", ""))

	t.Setenv("KRB5CCNAME", kdc.Kinit(t, "alice"))
	byTicket := admin.With(conf.KerberosKeytab.Key, "")
	byKeytab := admin.With(conf.KerberosPrincipal.Key, "alice")
	var tasks []*conf.Conf
	for _, d := range []dir{byTicket, byKeytab} {
		sealed, err := dfs.WithIdentity(d.Conf)
		check(t, err)
		tasks = append(tasks, sealed)
		if home, _ := dfs.Qualify(d.Conf, "."); home != cluster.URI+"/user/alice" {
			t.Errorf("the home is %s", home)
		}
		fails(t, d.FS.MkdirAll(ctx, "/forbidden"), fs.ErrPermission, "user=alice")
	}
	fails(t, errorOf(admin.With(conf.Authentication.Key, "simple").FS.Stat(ctx, "/")), nil, "hadoop.security.authentication=kerberos")
	fails(t, errorOf(admin.With(conf.KerberosPrincipal.Key, "bob").FS.Stat(ctx, "/")), nil, "no key", "bob")
	t.Setenv("KRB5CCNAME", filepath.Join(t.TempDir(), "none"))
	fails(t, errorOf(byTicket.With().FS.Stat(ctx, "/")), nil, "run kinit")
	ticketless, err := dfs.WithIdentity(byTicket.Conf)
	check(t, err)

	// A task's host has other credentials, and none of the submitter's files.
	t.Setenv("KRB5CCNAME", kdc.Kinit(t, "hdfs"))
	t.Setenv("KRB5_CONFIG", "/nonexistent")
	check(t, os.Remove(kdc.Keytab))
	for i, c := range tasks {
		d := storetest.Open(t, c, fmt.Sprint("task", i))
		d.Write(tree{"file": data})
		d.Expect(tree{"file": data})
		if info, _ := d.FS.Stat(ctx, d.Join("file")); info.Owner != "alice" || !fspath.Within(info.Name, "/user/alice") {
			t.Errorf("a task wrote %s as %s", info.Name, info.Owner)
		}
		check(t, errorOf(d.FS.(dfs.HDFS).Checksum(ctx, d.Join("file"))))
	}
	fsys, _, err := dfs.Resolve(ctx, ticketless, "/")
	check(t, err)
	fails(t, errorOf(fsys.Stat(ctx, "/")), nil, "submitted without Kerberos credentials")
}

func TestRequestsAreNotSentPlainAgainstTheSettings(t *testing.T) {
	secure := map[string]string{conf.Authentication.Key: "kerberos", conf.RPCProtection.Key: "privacy"}
	resolve := func() error {
		c, err := conf.New(secure)
		check(t, err)
		_, _, err = dfs.Resolve(t.Context(), c, "hdfs://127.0.0.1/") // It dials only at the first call.
		return err
	}
	fails(t, resolve(), nil, conf.AllowPlainRequests.Key)
	secure[conf.AllowPlainRequests.Key] = "true"
	check(t, resolve())
}

func TestUserName(t *testing.T) {
	root := storetest.HDFS(t)
	check(t, root.FS.(dfs.Editor).Chmod(t.Context(), root.Name, 0o777))
	t.Setenv("HADOOP_USER_NAME", "carol")
	sealed, err := dfs.WithIdentity(root.Conf)
	check(t, err)
	t.Setenv("HADOOP_USER_NAME", "tracker")
	d := storetest.Open(t, sealed, root.URI("mine")).With(conf.Umask.Key, "u=rwx,g=rx,o=")
	d.Write(tree{"file": ""})
	if info, _ := d.FS.Stat(t.Context(), d.Join("file")); info.Owner != "carol" || info.Mode != 0o640 {
		t.Errorf("owner %s, mode %v", info.Owner, info.Mode)
	}
	fails(t, root.With().FS.Remove(t.Context(), d.Join("file")), fs.ErrPermission, "tracker")
}

func TestNoNamenode(t *testing.T) {
	t.Parallel()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer l.Close()
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			conn.Close()
		}
	}()
	c, _ := conf.New(map[string]string{conf.NamenodeRetry.Key: "1s"})
	fsys, _, err := dfs.Resolve(t.Context(), c, "hdfs://"+l.Addr().String())
	check(t, err)
	fails(t, errorOf(fsys.Stat(t.Context(), "/")), nil, "no answer from the namenode at "+l.Addr().String())
}

// lossyProxy passes calls on, but hangs up in place of the reply to the next that holds *lose.
func lossyProxy(t *testing.T, target string, lose *atomic.Pointer[string]) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { l.Close() })
	relay := func(to, from net.Conn, pass func([]byte) bool) {
		defer to.Close()
		defer from.Close()
		buffer := make([]byte, 1<<16)
		for n, err := from.Read(buffer); err == nil && pass(buffer[:n]); n, err = from.Read(buffer) {
			_, _ = to.Write(buffer[:n])
		}
	}
	go func() {
		for client, err := l.Accept(); err == nil; client, err = l.Accept() {
			server, err := net.Dial("tcp", target)
			if err != nil {
				return
			}
			var doomed atomic.Bool
			go relay(client, server, func([]byte) bool { return !doomed.Load() })
			go relay(server, client, func(call []byte) bool {
				if method := lose.Load(); method != nil && bytes.Contains(call, []byte(*method)) {
					doomed.Store(lose.CompareAndSwap(method, nil))
				}
				return true
			})
		}
	}()
	return l.Addr().String()
}

func TestLostReplies(t *testing.T) {
	t.Parallel()
	direct := storetest.HDFS(t)
	var group sync.WaitGroup
	// The library shuns a namenode for five seconds after each loss, so these overlap.
	for _, method := range []string{"create", "addBlock", "complete", "rename2", "delete"} {
		group.Go(func() {
			t.Run(method, func(t *testing.T) {
				var lose atomic.Pointer[string]
				d := storetest.Open(t, direct.Conf, "hdfs://"+lossyProxy(t, strings.TrimPrefix(direct.FS.URI(), "hdfs://"), &lose)+fmt.Sprint("/", len(method), method[:1]))
				lose.Store(&method)
				d.Write(tree{"a": "1", "b": "2"})
				check(t, d.FS.Rename(t.Context(), d.Join("a"), d.Join("c")))
				check(t, d.FS.Remove(t.Context(), d.Join("b")))
				if d.Expect(tree{"c": "1"}); lose.Load() != nil {
					t.Error("no reply was lost")
				}
			})
		})
	}
	group.Wait()
}

func TestReplacedWhileRead(t *testing.T) {
	t.Parallel()
	for _, d := range []dir{storetest.HDFS(t), storetest.S3(t)} {
		data := storetest.Noise(2 << 20)
		d.Write(tree{"file": string(data), "other": string(slices.Repeat([]byte{1}, len(data)))})
		r, err := d.FS.Open(t.Context(), d.Join("file"))
		check(t, err)
		check(t, errorOf(r.ReadAt(make([]byte, 10), 1<<20)))
		check(t, dfs.Replace(t.Context(), d.FS, d.Join("other"), d.Join("file")))
		fails(t, errorOf(r.ReadAt(make([]byte, 10), 0)), dfs.ErrChanged)
		check(t, r.Close())
	}
}
