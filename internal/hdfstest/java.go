// Package hdfstest runs Apache's own software for tests: HDFS's servers, the Java clients of
// Hadoop and Spark, and a Kerberos KDC. .ci/setup.d/30-apache-hdfs.sh installs them; a test
// that needs one is skipped where it is absent, and with -short.
package hdfstest

import (
	"cmp"
	"fmt"
	"html"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"
)

func peersHome() string {
	home, _ := os.UserHomeDir()
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(home, ".cache"))
	return cmp.Or(os.Getenv("PEERS_HOME"), filepath.Join(cache, "millrace-peers"))
}

// installed returns the path of something that the setup script installs.
func installed(t testing.TB, what, name string) string {
	t.Helper()
	if testing.Short() {
		t.Skipf("%s is not run with -short", what)
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(peersHome(), name)
	}
	if _, err := os.Stat(name); err != nil && os.Getenv("MILLRACE_REQUIRE_PEERS") != "" {
		t.Fatalf("%s is not installed: %v", what, err)
	} else if err != nil {
		t.Skipf("%s is not installed; bash .ci/setup.d/30-apache-hdfs.sh installs it", what)
	}
	return name
}

// quickStart suits JVMs that live for seconds on a busy machine.
var quickStart = []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"}

// Java returns a command that runs a class, or a single .java file, on the class path of
// Spark 4.1 and its Hadoop 3.4 client.
func Java(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	jars := installed(t, "Spark", "spark/pyspark/jars")
	java, err := exec.LookPath(filepath.Join(peersHome(), "jdk17/bin/java"))
	if err != nil {
		java, _ = exec.LookPath("java")
	}
	dir := t.TempDir()
	writeSite(t, filepath.Join(dir, "core-site.xml"), nil) // Hadoop's shell insists on one.
	options := append(slices.Clone(quickStart), "-Dfile.encoding=UTF-8", "-Djava.io.tmpdir="+dir, "-cp", dir+":"+jars+"/*")
	for _, name := range []string{"java.lang", "java.lang.invoke", "java.nio", "java.net", "java.util", "java.util.concurrent", "sun.nio.ch"} {
		options = append(options, "--add-opens=java.base/"+name+"=ALL-UNNAMED")
	}
	cmd := exec.CommandContext(t.Context(), installed(t, "Java 17", cmp.Or(java, "jdk17/bin/java")), append(options, args...)...)
	cmd.Env = append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1")
	cmd.SysProcAttr = dieWithParent()
	return cmd
}

func writeSite(t testing.TB, name string, values map[string]string) {
	t.Helper()
	text := "<configuration>\n"
	for _, key := range slices.Sorted(maps.Keys(values)) {
		text += fmt.Sprintf("<property><name>%s</name><value>%s</value></property>\n", key, html.EscapeString(values[key]))
	}
	writeFile(t, name, text+"</configuration>\n")
}

func writeFile(t testing.TB, name, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(name), 0o777))
	check(t, os.WriteFile(name, []byte(text), 0o666))
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t testing.TB, cmd *exec.Cmd) {
	t.Helper()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
}

// freeAddress stays below the range from which the kernel gives ports to other programs, as
// a JVM takes seconds to get round to listening.
func freeAddress(t testing.TB) string {
	t.Helper()
	for range 100 {
		if l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", 20000+rand.N(12000))); err == nil {
			defer l.Close()
			return l.Addr().String()
		}
	}
	t.Fatal("no free port")
	return ""
}

// A Server is a running process.
type Server struct {
	log    string
	exited chan struct{}
	// Kill ends it with SIGKILL, and waits for it.
	Kill func()
}

func serve(t testing.TB, cmd *exec.Cmd, logName string) *Server {
	t.Helper()
	log, err := os.Create(logName)
	check(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, dieWithParent()
	check(t, cmd.Start())
	s := &Server{log: logName, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(s.exited)
	}()
	s.Kill = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		<-s.exited
	})
	t.Cleanup(func() {
		s.Kill()
		if text, _ := os.ReadFile(s.log); t.Failed() {
			t.Logf("%s ends:\n%s", filepath.Base(s.log), text[max(0, len(text)-2000):])
		}
	})
	return s
}

// await retries ready for as long as the servers live, up to a limit for the busiest machine.
func await(t testing.TB, servers []*Server, ready func() error) {
	t.Helper()
	for start := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		err := ready()
		if err == nil {
			return
		}
		for _, s := range servers {
			select {
			case <-s.exited:
				t.Fatalf("the server of %s exited; lastly: %v", filepath.Base(s.log), err)
			default:
			}
		}
		if time.Since(start) > 4*time.Minute {
			t.Fatalf("the servers did not come up: %v", err)
		}
	}
}
