package docs_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

var goBlock = regexp.MustCompile("(?s)```go\n(.*?)```")

// wantOutput is how the output of each page's whole program starts.
var wantOutput = map[string]string{
	"../README.md": "10\t1\n9\t1\ncart\t1\nhome\t1\nu\t2\n",
	"jobs.md":      "u\thome > cart\n",
	"rdd.md":       "[{u 2} ",
}

func isProgram(code string) bool { return strings.HasPrefix(code, "package main\n") }

func TestProgramsRun(t *testing.T) {
	for _, page := range pages() {
		for _, block := range goBlock.FindAllStringSubmatch(read(t, page), -1) {
			if !isProgram(block[1]) {
				continue
			}
			dir := t.TempDir()
			write(t, dir+"/main.go", block[1])
			write(t, dir+"/in", "u 10 cart\nu 9 home\n")
			var stderr strings.Builder
			cmd := exec.Command("go", "run", dir+"/main.go", "-D", "hadoop.tmp.dir="+dir+"/state", dir+"/in", dir+"/out")
			cmd.Stderr, cmd.Env = &stderr, append(os.Environ(), "MILLRACE_CONF_DIR="+dir)
			stdout, err := cmd.Output()
			if err != nil {
				t.Fatalf("%s: %v\n%s", page, err, &stderr)
			}
			got := string(stdout)
			if got == "" {
				got = read(t, dir+"/out/part-r-00000")
			}
			if want := wantOutput[page]; want == "" || !strings.HasPrefix(got, want) {
				t.Errorf("%s: got %q, want %q", page, got, want)
			}
		}
	}
}

// TestFragmentsCompile checks the other Go blocks as files of the package in testdata, which has the
// names that they take for granted. They may leave out imports and bodies, and leave variables unused.
func TestFragmentsCompile(t *testing.T) {
	dir, err := filepath.Abs("testdata/fragments")
	if err != nil {
		t.Fatal(err)
	}
	header := regexp.MustCompile(`(?s)package .*?\n\)\n`).FindString(read(t, dir+"/given.go"))
	files := map[string][]byte{}
	for _, page := range pages() {
		for i, block := range goBlock.FindAllStringSubmatch(read(t, page), -1) {
			if !isProgram(block[1]) {
				files[fmt.Sprintf("%s/%s.%d.go", dir, filepath.Base(page), i)] = []byte(header + asDeclarations(block[1]))
			}
		}
	}
	loaded, err := packages.Load(&packages.Config{Mode: packages.LoadSyntax, Dir: dir, Overlay: files}, ".")
	if err != nil || len(loaded[0].Syntax) != len(files)+1 {
		t.Fatalf("cannot load the %d fragments: %v", len(files), err)
	}
	for _, err := range loaded[0].Errors {
		if err.Kind == packages.ParseError {
			t.Error(err)
		}
	}
	excused := regexp.MustCompile(`not used|missing function body`)
	for _, err := range loaded[0].TypeErrors {
		if !excused.MatchString(err.Msg) {
			t.Error(err)
		}
	}
}

// asDeclarations moves the paragraphs that are statements into a function.
func asDeclarations(code string) string {
	var declarations, statements string
	for paragraph := range strings.SplitSeq(code, "\n\n") {
		if regexp.MustCompile(`^(//.*\n)*(import|type|func|var|const) `).MatchString(paragraph) {
			declarations += paragraph + "\n"
		} else {
			statements += paragraph + "\n"
		}
	}
	return declarations + "func _() {\n" + statements + "}\n"
}

// TestNamesExist checks what the text calls package.Name, for the public packages.
func TestNamesExist(t *testing.T) {
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes, Dir: ".."}, "./mapreduce/...", "./rdd", "./dfs", "./conf")
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatal("cannot load the public packages: ", err)
	}
	for _, page := range pages() {
		for _, pkg := range loaded {
			for _, name := range regexp.MustCompile("`"+pkg.Name+`\.([A-Z]\w*)`).FindAllStringSubmatch(read(t, page), -1) {
				if pkg.Types.Scope().Lookup(name[1]) == nil {
					t.Errorf("%s: there is no %s.%s", page, pkg.Name, name[1])
				}
			}
		}
	}
}
