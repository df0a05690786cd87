package sourcecheck

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
)

type set map[node]bool

// A verdict is the work of judging a whole program.
type verdict struct {
	*summary
	fset    *token.FileSet
	methods map[string][]*types.Func // the user's, by name

	early, driver, task set // the code that runs in every process before Main, and after it on each side
	mutated             set // variables through which something is changed
	problems            []Problem
}

func judge(fset *token.FileSet, s *summary) []Problem {
	v := &verdict{summary: s, fset: fset, methods: map[string][]*types.Func{}, mutated: set{}}
	for n := range s.bodies {
		if f, ok := n.(*types.Func); ok && f.Signature().Recv() != nil {
			v.methods[f.Name()] = append(v.methods[f.Name()], f)
		}
	}
	shipped := v.divide()
	v.findMutations()
	v.checkCaptures(shipped)
	v.checkVariables()
	return v.problems
}

func closure(roots []node, next func(node) []node) set {
	reached := set{}
	for work := slices.Clone(roots); len(work) > 0; {
		n := work[len(work)-1]
		if work = work[:len(work)-1]; !reached[n] {
			reached[n], work = true, append(work, next(n)...)
		}
	}
	return reached
}

// runs returns what n can cause to run in its own process. For a variable, those are the functions in it.
func (v *verdict) runs(n node) []node {
	b := cmp.Or(v.bodies[n], new(body))
	f, isFunc := n.(*types.Func)
	if _, isLiteral := n.(*ast.FuncLit); !isFunc && !isLiteral {
		return slices.Concat(b.values, v.holds[n])
	}
	next := slices.Concat(b.calls, b.values)
	for _, r := range b.reads {
		next = append(next, r.variable)
	}
	if isFunc && f.Signature().Recv() != nil {
		if methods, ok := f.Signature().Recv().Type().Underlying().(*types.Interface); ok {
			for _, m := range v.methods[f.Name()] {
				if mayImplement(m.Signature().Recv().Type(), methods) {
					next = append(next, m)
				}
			}
		}
	}
	return next
}

// mayImplement compares only names, so that it works for generic types too.
func mayImplement(t types.Type, methods *types.Interface) bool {
	for m := range methods.Methods() {
		if found, _, _ := types.LookupFieldOrMethod(t, true, m.Pkg(), m.Name()); found == nil {
			return false
		}
	}
	return true
}

// divide sorts the code by where it runs, and returns what is handed over to be shipped.
func (v *verdict) divide() set {
	var early, driver, task, shipped []node
	for n, b := range v.bodies {
		f, _ := n.(*types.Func)
		switch _, isVariable := n.(*types.Var); {
		case isVariable:
			early, driver, shipped = append(early, b.calls...), append(driver, b.driven...), append(shipped, b.shipped...)
		case f == nil:
		case f.Signature().Recv() != nil && takes(f.Type(), taskType):
			task = append(task, f)
		case f.Signature().Recv() != nil && takes(f.Type(), driverType), isEntry(f, "Run"):
			driver = append(driver, f)
		case isEntry(f, "main"):
			early, driver = append(early, f), append(driver, f)
		case f.Name() == "init" && f.Signature().Recv() == nil:
			early = append(early, f)
		}
	}
	v.early = closure(early, v.runs)
	for n := range closure(slices.Concat(early, driver), func(n node) []node {
		return slices.Concat(v.runs(n), cmp.Or(v.bodies[n], new(body)).driven)
	}) {
		if b := v.bodies[n]; b != nil {
			driver, shipped = append(driver, b.driven...), append(shipped, b.shipped...)
		}
	}
	v.driver = closure(driver, v.runs)
	v.task = closure(slices.Concat(task, shipped), v.runs)
	return closure(shipped, func(n node) []node { return v.holds[n] })
}

func isEntry(f *types.Func, name string) bool {
	return f.Name() == name && f.Pkg().Name() == "main" && f.Signature().Recv() == nil
}

func (v *verdict) isReal(w *write) bool {
	return w.via == nil || v.mutated[w.via] || w.likelyBy != nil && v.bodies[w.likelyBy] == nil
}

func (v *verdict) findMutations() {
	for changed := true; changed; {
		changed = false
		for _, b := range v.bodies {
			for _, w := range b.writes {
				if w.kind != assigns && !v.mutated[w.variable] && v.isReal(w) {
					v.mutated[w.variable], changed = true, true
				}
			}
		}
	}
}

func (v *verdict) report(pos token.Pos, format string, args ...any) {
	v.problems = append(v.problems, Problem{v.fset.Position(pos), fmt.Sprintf(format, args...)})
}

func (v *verdict) place(pos token.Pos) string {
	p := v.fset.Position(pos)
	return fmt.Sprintf("%s:%d", filepath.Base(p.Filename), p.Line)
}

func (v *verdict) checkCaptures(shipped set) {
	for n := range shipped {
		switch n := n.(type) {
		case methodValue:
			v.report(n.Pos(), "%s captures %s, which executors do not have.\n\tPass it with mapreduce.Bind, to a function that returns its %s",
				types.ExprString(n.SelectorExpr), types.ExprString(n.X), n.Sel.Name)
		case *ast.FuncLit:
			var names []string
			for _, variable := range v.captures[n] {
				names = append(names, variable.Name())
			}
			arg := "value"
			if len(names) == 0 {
				continue
			} else if len(names) == 1 {
				arg = names[0]
			}
			v.report(n.Pos(), "this function runs in tasks, but captures %s, which executors do not have.\n"+
				"\tPass one value or struct with mapreduce.Bind(%s, func(%[2]s T) func(...) { return func(...) {...} })", strings.Join(names, ", "), arg)
		}
	}
}
