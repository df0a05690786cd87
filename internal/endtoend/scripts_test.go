package endtoend

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/launch"
	"github.com/millrace-project/millrace/internal/testport"
)

const threeHosts = "127.0.0.1\n127.0.0.2\n127.0.0.3\n"

func (r rig) daemons() []launch.Report {
	return decode[[]launch.Report](r.t, r.run("status.sh --json", 0))
}

func wantGone(t *testing.T, daemons []launch.Report, homes ...string) {
	t.Helper()
	for _, d := range daemons {
		if _, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", d.PID)); err == nil {
			t.Errorf("the %s on %s still runs", d.Role, d.Host)
		}
	}
	links, _ := filepath.Glob("/proc/[0-9]*/exe")
	for _, link := range links {
		for _, home := range homes {
			if program, _ := os.Readlink(link); strings.HasPrefix(program, home+"/") {
				t.Errorf("%s still runs", program)
			}
		}
	}
}

func TestStartUseAndStop(t *testing.T) {
	r := newCluster(t, threeHosts, nil)
	r.run("status.sh", 3, "not running")
	link := jobsLink(r.run("start-all.sh", 0, "export MILLRACE_CONF_DIR=", "millrace example wordcount"))
	if again := r.run("start-all.sh", 0); strings.Count(again, "already running") != 8 {
		t.Fatal(again)
	}
	daemons := r.daemons()
	_, token, _ := strings.Cut(string(link), "?")
	for _, d := range daemons {
		_, health := fetch(t, "http://"+d.Web+"/health")
		_, stranger := fetch(t, "http://"+d.Web+"/metrics")
		metrics, _ := fetch(t, "http://"+d.Web+"/metrics?"+token)
		if wantText(t, string(metrics), fmt.Sprintf("millrace_%s_healthy", d.Role)); stranger != http.StatusUnauthorized || health != http.StatusOK {
			t.Errorf("%s: health %d, metrics without the token %d", d.Role, health, stranger)
		}
	}

	r.write("in", "a b a\n")
	r.run("millrace example wordcount file://$HOME/in file://$HOME/out", 0, "Submitted job_")
	r.run("cat out/part-*", 0, "a\t2")
	r.run("stop-mapred.sh", 0)
	r.run("millrace-daemon.sh status namenode", 0, "running")
	r.run("start-mapred.sh", 0)
	r.run("millrace job -history", 0, "succeeded", "wordcount")

	r.write("conf/workers", "127.0.0.1\n127.0.0.2\n") // The third must be stopped all the same.
	daemons = append(daemons, r.daemons()...)
	id, _ := r.background("job -D millrace.driver.reconnect.timeout=0 gated never", "job_.*")
	eventually(t, "executors", func() bool { return strings.Contains(r.run("millrace job -history "+id, 0), "failed on") })
	r.run("stop-all.sh", 0)
	wantGone(t, daemons, r.home)
	r.run("stop-all.sh", 0, "not running")
}

func TestFailuresAreExplained(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	r := newCluster(t, "127.0.0.1", map[string]string{conf.JobTracker.Key: taken.Addr().String(), conf.ManagedDFS.Key: "false"})
	r.run("start-all.sh", 1, "FAILED", "jobtracker.log ends:", "address already in use", "no worker was started")
	r.run("start-dfs.sh", 1, conf.ManagedDFS.Key+"=true")
	r.run("start-all.sh -jt local", 1, "HOST:PORT")
	r.run("start-all.sh -D hadoop.tmp.dir=/dev/null/x", 1, "not a directory")
	r.write("conf/workers", "192.0.2.1")
	r.run("start-all.sh -D millrace.ssh.command=false", 1, "loopback", conf.JobTracker.Key)
}

// startSSHD serves 127.0.0.1 and 127.0.0.2, each with a home of its own, and returns the ssh command that reaches them.
func startSSHD(t *testing.T) (command string, homes []string) {
	const sshd = "/usr/sbin/sshd"
	if _, err := exec.LookPath(sshd); err != nil {
		t.Skip("needs OpenSSH's sshd")
	}
	r, port := newRig(t, nil), testport.Reserve(t)
	r.run("ssh-keygen -q -t ed25519 -N '' -f key", 0)
	r.write("known_hosts", "* "+r.run("cat key.pub", 0))
	config := fmt.Sprintf("Port %s\nListenAddress 127.0.0.1\nListenAddress 127.0.0.2\nHostKey %[2]s/key\nAuthorizedKeysFile %[2]s/key.pub\n"+
		"AuthenticationMethods publickey\nStrictModes no\nPidFile none\nPermitUserRC no\n", port, r.home)
	for _, host := range []string{"127.0.0.1", "127.0.0.2"} {
		r.write("it's "+host+"/.bashrc", "printf 'Welcome!'") // Login scripts chatter, and names have spaces.
		homes = append(homes, r.home+"/it's "+host)
		config += fmt.Sprintf("Match LocalAddress %s\n  SetEnv \"HOME=%s\"\n", host, homes[len(homes)-1])
	}
	r.write("sshd_config", config)
	if output, code := r.try(sshd + " -t -f $HOME/sshd_config"); code != 0 && strings.Contains(output, "privilege separation") {
		t.Skip("sshd is not set up: ", output)
	}
	r.background(sshd+" -D -e -f $HOME/sshd_config 2>&1", "Server listening on 127.0.0.1")
	return fmt.Sprintf("ssh -F none -p %s -i %[2]s/key -o BatchMode=yes -o IdentityAgent=none -o UserKnownHostsFile=%[2]s/known_hosts", port, r.home), homes
}

func TestOverSSH(t *testing.T) {
	ssh, homes := startSSHD(t)
	r := newCluster(t, "127.0.0.1\n127.0.0.2\n", map[string]string{conf.SSHCommand.Key: ssh, conf.SSHAlways.Key: "true"})
	const state = "/.local/state/millrace"

	remote := rig{t, homes[1]}
	remote.write(state+"/secret", strings.Repeat("another cluster ", 4))
	r.run("start-all.sh", 1, "another cluster's secret", "started")
	must(t, os.Remove(homes[1]+state+"/secret"))
	r.run("start-all.sh", 0, "already running", "started")

	secret, err := os.ReadFile(r.home + state + "/secret")
	must(t, err)
	for _, home := range homes {
		copied, err := os.ReadFile(home + state + "/secret")
		binaries, _ := filepath.Glob(home + "/.local/share/millrace/*")
		if err != nil || !bytes.Equal(copied, secret) || len(binaries) != 1 {
			t.Errorf("%s: binaries %v, secret the same: %v (%v)", home, binaries, bytes.Equal(copied, secret), err)
		}
	}
	daemons := r.daemons()
	r.write("in", "a b a\n")
	r.run("millrace example wordcount file://$HOME/in file://$HOME/out", 0, "Submitted job_")
	r.run("cat out/part-*", 0, "a\t2")
	r.run("stop-all.sh", 0)
	if wantGone(t, daemons, homes...); len(daemons) != 6 {
		t.Errorf("got %v", daemons)
	}
	r.run("status.sh -D 'millrace.ssh.command="+strings.Replace(ssh, "/key", "/absent", 1)+"'", 1, "Permission denied", "ssh-copy-id")
}

func TestSystemdUnit(t *testing.T) {
	if _, err := exec.LookPath("systemd-analyze"); err != nil {
		t.Skip("needs systemd-analyze")
	}
	unit, err := os.ReadFile("../../scripts/systemd/millrace@.service")
	must(t, err)
	r := newRig(t, nil)
	r.write("millrace@jobtracker.service", strings.ReplaceAll(string(unit), "/usr/local/bin", binDir))
	if output := r.run("systemd-analyze verify ./millrace@jobtracker.service", 0); strings.Contains(output, "millrace") {
		t.Error(output)
	}
}

func TestJobsLinkNoDaemon(t *testing.T) {
	output, err := exec.Command("go", "list", "-deps", "./testdata/job").Output()
	must(t, err)
	wantText(t, string(output), "/internal/events\n")
	for _, name := range []string{"internal/web", "jobtracker", "tasktracker", "dfs/namenode", "dfs/datanode"} {
		if strings.Contains(string(output), "millrace/"+name+"\n") {
			t.Errorf("a job program links %s", name)
		}
	}
}
