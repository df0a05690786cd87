package namespace

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/dfs/namenode/internal/edits"
	"github.com/millrace-project/millrace/internal/hdfswire"
)

var super = User{Super: true}

func started() *Namespace {
	ns := New("test", Ownership{"root", "wheel"}, 0)
	_, _ = ns.Apply(&edits.Edit{Change: &edits.Edit_Start{Start: &edits.Start{Epoch: 1}}})
	return ns
}

// edit reads a line such as "bob rename /a /b". A user writes as the client of the same name.
func edit(ns *Namespace, line string) *edits.Edit {
	words := append(strings.Fields(line), "", "")
	e := &edits.Edit{User: words[0], Superuser: words[0] == "root", Groups: []string{words[0]}, Client: words[0], Path: words[2], Time: int64(ns.index)}
	var number int64
	_, _ = fmt.Sscan(words[3], &number)
	var last *edits.Block
	file, _ := ns.Lookup(super, e.Path)
	if file != nil && file.LastBlock() != nil {
		last = &edits.Block{Id: file.LastBlock().ID, Stamp: file.LastBlock().Stamp, Length: file.LastBlock().Length}
	}
	written := last
	if last != nil && file.Building() != nil {
		written = &edits.Block{Id: last.Id, Stamp: last.Stamp, Length: number}
	}
	switch words[1] {
	case "mkdir", "mkdirs":
		e.Change = &edits.Edit_Mkdirs{Mkdirs: &edits.Mkdirs{Mode: 0o755, CreateParents: words[1] == "mkdirs"}}
	case "create", "overwrite":
		e.Change = &edits.Edit_Create{Create: &edits.Create{Mode: 0o644, Overwrite: words[1] == "overwrite", Replication: 3, BlockSize: 10}}
	case "rm", "rmr":
		e.Change = &edits.Edit_Delete{Delete: &edits.Delete{Recursive: words[1] == "rmr"}}
	case "rename", "rename2", "replace":
		e.Change = &edits.Edit_Rename{Rename: &edits.Rename{To: words[3], Exact: words[1] != "rename", Overwrite: words[1] == "replace"}}
	case "concat":
		e.Change = &edits.Edit_Concat{Concat: &edits.Concat{Sources: strings.Split(words[3], ",")}}
	case "chmod":
		e.Change = &edits.Edit_SetMode{SetMode: &edits.SetMode{Mode: uint32(number)}}
	case "chown":
		owner, group, _ := strings.Cut(words[3], ":")
		e.Change = &edits.Edit_SetOwner{SetOwner: &edits.SetOwner{Owner: owner, Group: group}}
	case "xattr":
		e.Change = &edits.Edit_SetXAttr{SetXAttr: &edits.SetXAttr{Attribute: &edits.XAttr{Name: words[3], Value: []byte(line)}, Create: true}}
	case "block":
		e.Change = &edits.Edit_AddBlock{AddBlock: &edits.AddBlock{Previous: written, Pipeline: []string{"n"}}}
	case "close":
		e.Change = &edits.Edit_Complete{Complete: &edits.Complete{Last: written}}
	case "append":
		e.Change = &edits.Edit_Append{Append: &edits.Append{Last: last, Pipeline: []string{"n"}}}
	case "truncate":
		e.Change = &edits.Edit_Truncate{Truncate: &edits.Truncate{Length: number}}
	case "recover":
		if e.Change = (&edits.Edit_BeginRecovery{BeginRecovery: &edits.BeginRecovery{Holder: words[3]}}); file != nil {
			e.File = file.ID
		}
	}
	return e
}

func tree(ns *Namespace) string {
	var entries []string
	for n := range ns.root.Walk() {
		if n.IsDir() {
			entries = append(entries, n.Path()+"/")
		} else {
			entries = append(entries, fmt.Sprintf("%s=%d", n.Path(), n.Length()))
		}
	}
	return strings.Join(entries[1:], " ")
}

func describe(err error) string {
	if errors.Is(err, ErrDeclined) {
		return "false"
	}
	class := string(hdfswire.ClassOf(err))
	return strings.TrimSuffix(class[strings.LastIndex(class, ".")+1:], "Exception")
}

// Each step is an edit, then after ">" its outcome if not success. The outcomes are Hadoop's.
func TestHadoopsRules(t *testing.T) {
	for name, test := range map[string]struct{ steps, tree string }{
		"paths": {`root mkdir a > InvalidPath; root mkdirs /a//b > InvalidPath; root mkdirs /a/../b > InvalidPath; root mkdir /a:b > InvalidPath
			root mkdir /a/b > FileNotFound; root mkdirs /a/b/; root create /a > FileAlreadyExists; root create /f; root mkdirs /f/g/h > ParentNotDirectory
			root mkdir /f > FileAlreadyExists; root mkdir /.snapshot > HadoopIllegalArgument; root mkdir /` + strings.Repeat("x", 256) + ` > InvalidPath`, "/a/ /a/b/ /f=0"},
		"rename": {`root mkdirs /a/b; root create /f; root create /g; root rename /f /g > false; root rename /f /f; root rename /f /a; root rename /x /y > false
			root rename /g /x/y > false; root rename /a /a/b > false; root rename / /z > false; root rename /g /a/f/h > false; root rename /a/b /`, "/a/ /a/f=0 /b/ /g=0"},
		"rename2": {`root mkdirs /a/b; root mkdir /e; root create /f; root create /g; root rename2 /f /g > FileAlreadyExists; root replace /f /f > FileAlreadyExists
			root replace /f /e > IO; root replace /e /a > IO; root replace /a /a/b > IO; root rename2 /x /y > FileNotFound; root rename2 /f /x/y > FileNotFound
			root replace /f /g; root replace /a /e`, "/e/ /e/b/ /g=0"},
		"delete": {`root mkdirs /a/b; root rm /a > PathIsNotEmptyDirectory; root rmr / > false; root rm /x > false; root rmr /a`, ""},
		"permissions": {`root mkdir /t; bob create /t/b > AccessControl; root chmod /t 01777; bob mkdirs /t/d/e; bob create /t/b; bob chmod /t/b 0666
			eve rm /t/b > AccessControl; eve overwrite /t/b > AccessControl; eve rename /t/b /t/e > AccessControl; eve chmod /t/b 0777 > AccessControl
			bob chown /t/b eve > AccessControl; bob chown /t/b :eve > AccessControl; bob chown /t/b :bob; root mkdirs /t/d/e/r/s; bob rmr /t/d > AccessControl
			bob chmod /t/d 0600; bob mkdir /t/d/e/x > AccessControl; root rmr /t/d`, "/t/ /t/b=0"},
		"leases": {`root chmod / 0777; bob create /f; bob chmod /f 0666; bob create /f > AlreadyBeingCreated; eve append /f > AlreadyBeingCreated; eve block /f > LeaseExpired
			bob block /f; bob block /f 11 > IO; bob block /f 10; bob close /f 4; bob close /f; eve append /f; eve close /f 3 > IO; root recover /f bob; eve block /f 9
			root recover /f eve; eve close /f 1 > LeaseExpired; bob append /f > RecoveryInProgress`, "/f=19"},
		"truncate and concat": {`root create /f; root block /f; root block /f 10; root close /f 5; root create /g; root block /g; root concat /f /g > HadoopIllegalArgument
			root close /g 7; root concat /f /g,/g > HadoopIllegalArgument; root concat /f /g; root truncate /f 23 > HadoopIllegalArgument; root truncate /f 15; root append /f
			root close /f 6; root truncate /f 3; root truncate /f 3; root truncate /f 2 > RecoveryInProgress`, "/f=3"},
	} {
		ns := started()
		for _, step := range strings.FieldsFunc(test.steps, func(r rune) bool { return r == ';' || r == '\n' }) {
			line, want, _ := strings.Cut(step, " > ")
			if _, err := ns.Apply(edit(ns, line)); describe(err) != want {
				t.Errorf("%s: %s gave %q: %v", name, strings.TrimSpace(step), describe(err), err)
			}
		}
		if got := tree(ns); got != test.tree {
			t.Errorf("%s: ended with %s, want %s", name, got, test.tree)
		}
	}
}

func saved(t *testing.T, ns *Namespace) []byte {
	var image bytes.Buffer
	if err := ns.Save(&image); err != nil {
		t.Fatal(err)
	}
	return image.Bytes()
}

func reloaded(t *testing.T, ns *Namespace) *Namespace {
	loaded, err := Load(bytes.NewReader(saved(t, ns)))
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

// A refused edit changes nothing, and a namespace that is reloaded at every step never parts from one that is not.
func TestRandomEdits(t *testing.T) {
	verbs := strings.Fields("mkdirs create create overwrite rm rmr rename rename2 replace concat concat concat chmod xattr block block block close close close close append truncate recover")
	paths := strings.Fields("/a /b /c /a/a /a/b /b/a /a/a/a")
	succeeded := map[string]bool{}
	for seed := range uint64(25) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(from ...string) string { return from[random.IntN(len(from))] }
		ns, twin := started(), started()
		for _, line := range []string{"root create /b", "root block /b", "root close /b 4", "root create /c", "root block /c", "root close /c 10"} {
			_, _ = ns.Apply(edit(ns, line))
			_, _ = twin.Apply(edit(twin, line))
		}
		for range 300 {
			verb, argument := pick(verbs...), pick("0", "4", "10", "0777")
			if strings.HasPrefix(verb, "re") || verb == "concat" {
				argument = pick(append(paths, "root")...)
			}
			line := strings.Join([]string{pick("root", "root", "bob"), verb, pick(paths...), argument}, " ")
			before := saved(t, ns)
			_, err := ns.Apply(edit(ns, line))
			_, twinErr := twin.Apply(edit(twin, line))
			if twin = reloaded(t, twin); fmt.Sprint(err) != fmt.Sprint(twinErr) || !bytes.Equal(saved(t, ns), saved(t, twin)) || len(ns.open) != len(twin.open) {
				t.Fatalf("seed %d: %s parted the twins: %v, %v", seed, line, err, twinErr)
			}
			if ns.index--; err != nil && !bytes.Equal(before, saved(t, ns)) {
				t.Fatalf("seed %d: %s failed with %v, yet changed the namespace", seed, line, err)
			}
			ns.index++
			succeeded[verb] = succeeded[verb] || err == nil
		}
	}
	for _, verb := range verbs {
		if !succeeded[verb] {
			t.Errorf("%s never succeeded", verb)
		}
	}
}

func TestARepeatedCallActsOnce(t *testing.T) {
	ns := started()
	apply := func(line, key string) (*Inode, error) {
		e := edit(ns, line)
		e.RetryKey = []byte(key)
		return ns.Apply(e)
	}
	first, _ := apply("root create /f", "1")
	_, _ = apply("root rename /f /g", "2")
	ns = reloaded(t, ns)
	again, createErr := apply("root create /f", "1")
	_, renameErr := apply("root rename /f /g", "2")
	if createErr != nil || renameErr != nil || again.ID != first.ID || tree(ns) != "/g=0" {
		t.Errorf("got %v, %v and %s", createErr, renameErr, tree(ns))
	}
	if _, err := apply("root rm /h", "3"); err == nil {
		t.Fatal("deleted what is not there")
	}
	_, _ = apply("root create /h", "4")
	if _, err := apply("root rm /h", "3"); err != nil || tree(ns) != "/g=0" {
		t.Errorf("a failed call did not run again: %v, %s", err, tree(ns))
	}
}

func TestHistoryThatABackupLacks(t *testing.T) {
	run := func(ns *Namespace, epoch uint64, files int) (block uint64) {
		_, _ = ns.Apply(&edits.Edit{Time: int64(epoch), Change: &edits.Edit_Start{Start: &edits.Start{Epoch: epoch}}})
		for range files {
			_, _ = ns.Apply(edit(ns, "root overwrite /f"))
			file, _ := ns.Apply(edit(ns, "root block /f"))
			block = file.LastBlock().ID
		}
		return block
	}
	ns := started()
	oldBlock := run(ns, 2, 1)
	backup, oldIndex := reloaded(t, ns), ns.index
	_, _ = ns.Apply(edit(ns, "root overwrite /f"))
	file, _ := ns.Apply(edit(ns, "root block /f"))
	lostBlock, lostIndex := file.LastBlock().ID, ns.index
	// The restored namespace goes on well past the index that it lost.
	if run(backup, 3, 1) == lostBlock || run(backup, 4, 10) == lostBlock {
		t.Error("a block id was used twice")
	}
	if !backup.Includes(2, oldIndex, oldBlock) || !ns.Includes(2, lostIndex, lostBlock) {
		t.Error("a namespace disowned its own history")
	}
	if backup.Includes(2, lostIndex, oldBlock) || backup.Includes(2, oldIndex, lostBlock) || ns.Includes(3, 1, 0) {
		t.Error("a namespace claimed history that it lacks")
	}
}
