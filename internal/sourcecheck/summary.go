package sourcecheck

import (
	"go/ast"
	"go/token"
	"go/types"
	"maps"
)

// A node is a function or a variable: a *types.Func, an *ast.FuncLit, a *types.Var, a
// resultOf or a methodValue. Generic ones are given by their origin.
type node any

// resultOf stands for whatever a function returns.
type resultOf struct{ function *types.Func }

// A methodValue is an expression such as x.Method, which captures x.
type methodValue struct{ *ast.SelectorExpr }

// A body is what one function does, or the initialiser of a package-level variable.
type body struct {
	calls   []node // functions that it calls by name
	values  []node // functions that it mentions otherwise, unless to hand them over
	shipped []node // what it hands to the framework for tasks to run
	driven  []node // what it hands over to be run in the driver only
	reads   []read
	writes  []*write
	source  string // a call by which it can give each process a different result
}

type read struct {
	variable *types.Var
	pos      token.Pos
}

// A write may change a variable, or something that it points to.
type write struct {
	variable *types.Var
	pos      token.Pos
	kind     writeKind
	// via, if set, has been made to point where variable does. The write is real only if
	// something is changed through via.
	via *types.Var
	// likelyBy is the callee, if its name suggests a change. That decides where its source is not read.
	likelyBy *types.Func
	from     []node // what the new value depends on
	source   string // as in body
}

type writeKind int

const (
	assigns      writeKind = iota // changes the variable itself
	mutates                       // changes what it points to
	standardFlag                  // makes it a flag whose value is sent to executors
	customFlag                    // makes it a flag whose value is not
)

// A summary describes one package, or a whole program.
type summary struct {
	bodies map[node]*body
	// holds gives, for a variable or a result, the functions and variables that flow into it.
	holds      map[node][]node
	captures   map[*ast.FuncLit][]*types.Var
	perProcess map[*types.Var]bool
}

func newSummary() *summary {
	return &summary{map[node]*body{}, map[node][]node{}, map[*ast.FuncLit][]*types.Var{}, map[*types.Var]bool{}}
}

func (s *summary) merge(other *summary) {
	maps.Copy(s.bodies, other.bodies)
	maps.Copy(s.captures, other.captures)
	maps.Copy(s.perProcess, other.perProcess)
	for n, held := range other.holds {
		s.holds[n] = append(s.holds[n], held...)
	}
}

func isGlobal(v *types.Var) bool { return v.Pkg() != nil && v.Parent() == v.Pkg().Scope() }
