package sourcecheck

import (
	"go/types"
	"slices"
	"strings"
)

// This file holds what the check knows about code whose source it does not read.

const module = "github.com/millrace-project/millrace/"

func isFramework(path string) bool {
	rest, ok := strings.CutPrefix(path, module)
	return ok && !strings.HasPrefix(rest, "examples") && !strings.Contains(rest, "/testdata/")
}

func pathOf(o types.Object) string {
	if o.Pkg() == nil {
		return ""
	}
	return o.Pkg().Path()
}

// nameOf returns "package.Name" for a named type or a pointer to one, without this module's path.
func nameOf(t types.Type) string {
	if p, ok := types.Unalias(t).(*types.Pointer); ok {
		t = p.Elem()
	}
	if named, ok := types.Unalias(t).(*types.Named); ok {
		return strings.TrimPrefix(pathOf(named.Obj()), module) + "." + named.Obj().Name()
	}
	return ""
}

func receiverOf(f *types.Func) string {
	if recv := f.Signature().Recv(); recv != nil {
		return nameOf(recv.Type())
	}
	return ""
}

// takes reports whether t is a function with a parameter of the named type.
func takes(t types.Type, name string) bool {
	signature, ok := t.Underlying().(*types.Signature)
	return ok && slices.ContainsFunc(slices.Collect(signature.Params().Variables()), func(p *types.Var) bool { return nameOf(p.Type()) == name })
}

const taskType, driverType = "mapreduce.Task", "mapreduce.Driver"

// ships reports whether f sends the functions that it is given to executors.
func ships(f *types.Func) bool {
	path := pathOf(f)
	top, _, _ := strings.Cut(strings.TrimPrefix(path, module), "/")
	return isFramework(path) && !isOneOf(top, "conf dfs internal") && !strings.HasSuffix(path, "/mrtest") &&
		!takes(f.Type(), taskType) && receiverOf(f) != taskType
}

// staysInDriver reports whether the framework only ever calls a t in the driver.
func staysInDriver(t types.Type) bool {
	if signature, ok := t.Underlying().(*types.Signature); ok && signature.Results().Len() > 0 {
		result := signature.Results().At(0).Type()
		if list, ok := result.(*types.Slice); ok {
			result = list.Elem()
		}
		if isOneOf(nameOf(result), "mapreduce.Results rdd.Partition rdd.RDD") { // It builds the plan.
			return true
		}
	}
	return takes(t, driverType) || takes(t, "mapreduce.Counters") || isOneOf(nameOf(t), "iter.Seq iter.Seq2")
}

// mayHoldFunc reports whether a function can be sent as part of a t.
func mayHoldFunc(t types.Type, depth int) bool {
	if t == nil || depth > 8 || isOneOf(nameOf(t), ".error context.Context mapreduce.Dest mapreduce.Driver") {
		return false
	}
	switch t := t.Underlying().(type) {
	case *types.Signature, *types.Interface:
		return true
	case *types.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(f *types.Var) bool { return mayHoldFunc(f.Type(), depth+1) })
	case *types.Tuple:
		return t.Len() > 0 && mayHoldFunc(t.At(0).Type(), depth+1)
	case interface{ Elem() types.Type }:
		return mayHoldFunc(t.Elem(), depth+1)
	}
	return false
}

// implicitMethods are those that the framework and the standard library call on values.
const implicitMethods = "Encode Close Write String Error Format AppendText MarshalText MarshalJSON " +
	"UnmarshalText UnmarshalJSON AppendRecord ParseRecord Len Less Swap"

// differsByProcess reports whether f reads the clock, randomness or the environment.
func differsByProcess(f *types.Func) bool {
	if f.Signature().Recv() != nil {
		return false
	}
	switch name := f.Name(); pathOf(f) {
	case "time":
		return isOneOf(name, "Now Since Until")
	case "math/rand", "math/rand/v2":
		return !strings.HasPrefix(name, "New")
	case "crypto/rand", "os/user", "os/exec":
		return true
	case "hash/maphash":
		return name == "MakeSeed"
	case "os":
		return isOneOf(name, "Getenv LookupEnv Environ ExpandEnv Hostname Getpid Getuid Getwd Executable UserHomeDir "+
			"UserConfigDir UserCacheDir TempDir MkdirTemp CreateTemp Open OpenFile ReadFile ReadDir Stat")
	case "runtime":
		return isOneOf(name, "NumCPU GOMAXPROCS")
	case "uuid", "github.com/google/uuid":
		return isOneOf(name, "New NewString NewRandom NewUUID NewV4 NewV7")
	}
	return false
}

// flagKind classifies the functions of package flag that declare one on the command line.
func flagKind(f *types.Func) (writeKind, bool) {
	if f == nil || pathOf(f) != "flag" || f.Signature().Recv() != nil {
		return assigns, false
	}
	if isOneOf(f.Name(), "Var TextVar Func BoolFunc") {
		return customFlag, true
	}
	return standardFlag, isOneOf(strings.TrimSuffix(f.Name(), "Var"), "Bool Int Int64 Uint Uint64 Float64 String Duration")
}

// changesReceiver guesses from its name whether a method changes the data that it is called on.
func changesReceiver(f *types.Func) bool {
	return !isOneOf(pathOf(f), "log log/slog os io time") && !isFramework(pathOf(f)) &&
		!isOneOf(receiverOf(f), "sync.Pool sync.WaitGroup") &&
		hasOneOf(f.Name(), "Add Set Store Swap CompareAnd LoadOrStore Put Push Insert Append Write Delete Remove Reset Clear Unmarshal Parse Scan Seed")
}

// changesArgument guesses whether f changes what its argument i points to.
func changesArgument(f *types.Func, i int, isAddress bool) bool {
	switch path, name := pathOf(f), f.Name(); {
	case isFramework(path):
		return false
	case isAddress:
		return !hasOneOf(name, "Print Sprint Fprint Fatal Errorf Marshal Encode Load DeepEqual")
	case path == "sort":
		return i == 0 && isOneOf(name, "Sort Stable Slice SliceStable Strings Ints Float64s")
	case path == "maps" || path == "slices":
		return i == 0 && (isOneOf(name, "Sort SortFunc SortStableFunc") || hasOneOf(name, "Copy Insert Delete Reverse"))
	default:
		return name == "Unmarshal" && i == 1 || name == "Decode" && f.Signature().Params().Len() == 1 || name == "ReadFull" && i == 1
	}
}

func isOneOf(word, words string) bool { return slices.Contains(strings.Fields(words), word) }

func hasOneOf(word, prefixes string) bool {
	return slices.ContainsFunc(strings.Fields(prefixes), func(prefix string) bool { return strings.HasPrefix(word, prefix) })
}
