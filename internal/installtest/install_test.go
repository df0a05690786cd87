package installtest

import (
	"fmt"
	"net"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/conf"
)

// copyCheckout gives the user a repository that holds the working tree.
func (u *user) copyCheckout() {
	source, err := filepath.Abs(checkout)
	if err != nil {
		u.Fatal(err)
	}
	u.env = append(u.env, "SOURCE="+source)
	u.ok(`mkdir checkout; tar -C "$SOURCE" --exclude=.git --exclude=./dist -cf - . | tar -C checkout -xf -
		cd checkout; git init -q; git add .; git -c user.name=test -c user.email=test@example.com commit -qm Release; git tag v0.1.0`)
}

func TestReleaseArchive(t *testing.T) {
	needsPatience(t)
	u := newUser(t)
	u.copyCheckout()
	u.ok("checkout/scripts/release.sh v0.1.0 linux/" + runtime.GOARCH +
		"; (cd checkout/dist; sha256sum -c *.sha256); tar -xzf checkout/dist/*.tar.gz --strip-components=1; rm -rf checkout")
	u.tour()
	u.ok("test ! -e .cache/millrace/loaders") // The archive's own loader served.
}

func TestGoInstall(t *testing.T) {
	needsPatience(t)
	u := newUser(t)
	u.copyCheckout()
	// The made-up version stays out of the real module cache, which serves the dependencies.
	u.ok(`git config --global url."file://$HOME/checkout".insteadOf https://github.com/millrace-project/millrace
		export GIT_ALLOW_PROTOCOL=file GOPRIVATE=github.com/millrace-project GOSUMDB=off GOFLAGS="-modcacherw -trimpath" CGO_ENABLED=0
		GOPROXY=file://$GOMODCACHE/cache/download,$GOPROXY GOMODCACHE=$HOME/modules GOBIN=$HOME/bin \
			go install github.com/millrace-project/millrace/cmd/millrace@v0.1.0
		rm -rf checkout modules; millrace setup .`)
	u.tour()
}

// tour does what the manual tells a new user to do, given bin/, conf/ and scripts/.
func (u *user) tour() {
	if got := u.ok("millrace version"); !strings.HasPrefix(got, "millrace v0.1.0 go") {
		u.Errorf("the version is %q", got)
	}
	u.counts("millrace example wordcount")
	u.ok("millrace new wc; cd wc; go test .; millrace build; millrace build -static")
	u.counts("millrace submit wc/wc.so")

	u.useFreePorts()
	u.env = append(u.env, "MILLRACE_CONF_DIR="+u.path("conf"))
	defer u.run("scripts/stop-all.sh")
	u.ok("scripts/start-all.sh; millrace fs -put in.txt /in.txt")
	for i, job := range []string{"wc/wc.so", "wc/wc", "--deploy-mode cluster --wait wc/wc.so", "--deploy-mode cluster --wait --name nightly wc"} {
		u.prints(fmt.Sprintf("millrace submit %s /in.txt /out%d >&2; millrace fs -cat '/out%[2]d/part-*' | sort", job, i), wantCounts)
	}
	u.ok("id=$(millrace submit --deploy-mode cluster wc/wc /in.txt /later); millrace job -wait $id; millrace fs -test -e /later/_SUCCESS")
	u.fails("millrace submit --deploy-mode cluster --wait wc/wc /missing /never", 1, "/missing")
	if list := u.ok("millrace job -list all"); !strings.Contains(list, "nightly") {
		u.Errorf("no job has the name given:\n%s", list)
	}
	u.ok("scripts/stop-all.sh")
	u.prints(`find /proc/[0-9]*/exe -lname "$HOME/*" 2>/dev/null || true`, "")
}

// useFreePorts edits the shipped settings, so that tests can run side by side.
func (u *user) useFreePorts() {
	freePort := func() int {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			u.Fatal(err)
		}
		defer l.Close()
		return l.Addr().(*net.TCPAddr).Port
	}
	var properties string
	for _, setting := range conf.Declarations() {
		if strings.HasPrefix(setting.Key, "millrace.") && strings.HasSuffix(setting.Key, ".port") {
			properties += "<property><name>" + setting.Key + "</name><value>0</value></property>"
		}
	}
	u.ok(fmt.Sprintf(`sed -i 's/:8020/:%d/; s/:8021/:%d/' conf/*.xml; sed -i 's#</configuration>#%s&#' conf/core-site.xml`,
		freePort(), freePort(), properties))
}
