package installtest

import "testing"

func TestNewBuildSubmit(t *testing.T) {
	u := newUser(t)
	u.buildMillrace()
	u.ok("millrace new 'my job'")
	u.prints("millrace build 'my job'", "my job/my job.so\n")
	u.counts("millrace jar -D a=b 'my job/my job.so' -D mapreduce.job.reduces=2")
	u.fails("millrace submit my*/*.so in.txt", 2, "IN OUT")
	u.fails("millrace submit my*/*.so in.txt out", 1, "exists")

	// Built again under the same name, with state that executors would not have.
	u.write("my job/state.go", "package main\n\nvar prefix string\n")
	u.ok(`sed -i 's/emit(word, 1)/emit(prefix+word, 1)/; s/^func Run.*/&\n\tprefix = args[0]/' my*/main.go`)
	u.fails("cd my*; millrace build", 1, "main.go:", "prefix, which the driver assigns", "mapreduce.Bind")
	u.ok("cd my*; go build -buildmode=plugin -o ../plain.so")
	u.fails("millrace submit plain.so in.txt new", 1, "prefix, which the driver assigns")
	u.prints("millrace submit -skip-check plain.so in.txt new; head -1 new/part-*0", "in.txtbe\t2\n")
	u.fails("touch -d tomorrow my*/state.go; millrace submit plain.so in.txt", 2, "state.go has changed since", "IN OUT")

	u.fails("millrace submit in.txt", 1, "not a Go plugin")
	u.fails("millrace submit nothing", 1, "no such file")
	u.fails("millrace submit my*/main.go", 1, "directory")
	u.fails("millrace submit bin", 1, "no Go files")
	u.fails("millrace submit $(go env GOROOT)/bin/go", 1, "does not use Millrace")
	u.prints("millrace jar -D a=b /opt/hadoop-streaming-3.4.2.jar -input in.txt -output lines -mapper cat -reducer 'wc -l'; cat lines/part-*", "2\t\n")
	u.fails("millrace jar job.jar Main", 2, "no Java")
	u.fails("CGO_ENABLED=0 millrace build my*", 1, "-static")
	u.fails("millrace build -skip-check -o in.txt my*", 1, "not a built job")
	u.prints(`source <(millrace completion bash); COMP_WORDS=(millrace vers) COMP_CWORD=1; _millrace; echo $COMPREPLY`, "version\n")
}

func TestOtherBuilds(t *testing.T) {
	needsPatience(t)
	u := newUser(t)
	u.buildMillrace()
	u.ok("millrace new wc")
	u.counts("millrace submit wc")
	u.counts("millrace submit $(millrace build wc -static)")
	u.fails("millrace submit $(GOOS=darwin GOARCH=arm64 millrace build -static -o mac wc)", 1, "built for darwin/arm64")

	// Flags and language settings that the millrace binary does not share, and a moved source tree.
	u.ok("cd wc; go mod edit -godebug panicnil=1; go build -buildmode=plugin -trimpath -tags other -o ../other.so; mv ../wc ../moved")
	u.fails("PATH=$HOME/bin millrace submit other.so", 1, "-trimpath", "not on PATH", "millrace build -static")
	u.counts("millrace submit other.so")
	u.counts("PATH=$HOME/bin millrace submit other.so")

	u.ok("mv moved wc; sed -i 's/Run/run/' wc/main.go; cd wc; go build -buildmode=plugin -o ../norun.so")
	u.fails("millrace submit norun.so", 1, "exports no Run")
	u.fails("millrace build wc", 1, "has no Run")
}
