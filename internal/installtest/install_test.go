package installtest

import (
	"fmt"
	"runtime"
	"strings"
)

// copyCheckout gives the user a repository that holds the working tree.
func (u *user) copyCheckout() {
	u.ok(`mkdir checkout; tar -C "$CHECKOUT" --exclude=.git --exclude=./dist -cf - . | tar -C checkout -xf -
		cd checkout; git init -q; git add .; git -c user.name=test -c user.email=test@example.com commit -qm Release; git tag v0.1.0`)
}

func installFromArchive(u *user, commands string) {
	needsPatience(u.T)
	u.copyCheckout()
	u.ok("checkout/scripts/release.sh v0.1.0 linux/" + runtime.GOARCH + "; mv checkout/dist/* .; sha256sum -c *.sha256; rm -rf checkout")
	u.ok(strings.ReplaceAll(commands, "amd64", runtime.GOARCH) + "mv millrace-v0.1.0-*/* .")
	u.tour()
	u.ok("test ! -e .cache/millrace/loaders") // The archive's own loader served.
}

func installThroughGit(u *user, commands string) {
	needsPatience(u.T)
	u.copyCheckout()
	// The made-up version stays out of the real module cache, which serves the dependencies.
	u.ok(`export GIT_ALLOW_PROTOCOL=file GOSUMDB=off GOFLAGS="-modcacherw -trimpath" CGO_ENABLED=0
		export GOPROXY=file://$GOMODCACHE/cache/download,$GOPROXY GOMODCACHE=$HOME/modules GOBIN=$HOME/bin
		` + strings.ReplaceAll(commands, "/srv/git/millrace", "$HOME/checkout") + "rm -rf checkout modules; millrace setup .")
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
