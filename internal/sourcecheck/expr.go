package sourcecheck

import (
	"go/ast"
	"go/token"
	"go/types"
)

func isReference(t types.Type) bool {
	switch t.Underlying().(type) {
	case *types.Pointer, *types.Map, *types.Slice, *types.Chan, *types.Interface:
		return true
	}
	return false
}

// named returns the variable, field or function that e names, or nil.
func (c collector) named(e ast.Expr) node {
	if selector, ok := e.(*ast.SelectorExpr); ok {
		e = selector.Sel
	}
	name, _ := e.(*ast.Ident)
	switch o := c.info.ObjectOf(name).(type) {
	case *types.Var:
		return o.Origin()
	case *types.Func:
		return o.Origin()
	}
	return nil
}

// root returns the variable at the start of a path such as x.f[i], and whether the path
// leaves the variable's own memory.
func (c collector) root(e ast.Expr) (v *types.Var, indirect bool) {
	for {
		switch path := e.(type) {
		case *ast.ParenExpr:
			e = path.X
			continue
		case *ast.UnaryExpr:
			if e = path.X; path.Op == token.AND {
				continue
			}
			return nil, false
		case *ast.StarExpr:
			e = path.X
		case *ast.IndexExpr:
			e = path.X
		case *ast.SliceExpr:
			e = path.X
		case *ast.SelectorExpr:
			if e = path.X; c.info.Selections[path] == nil {
				e = path.Sel // A name in another package.
				continue
			}
		default:
			v, _ = c.named(e).(*types.Var)
			return v, indirect
		}
		indirect = indirect || isReference(c.info.TypeOf(e))
	}
}

// held returns the functions that the value of e may hold, or the variables that hold them.
func (c collector) held(e ast.Expr) (nodes []node) {
	if keyed, ok := e.(*ast.KeyValueExpr); ok {
		e = keyed.Value
	}
	if !mayHoldFunc(c.info.TypeOf(e), 0) {
		return nil
	}
	var parts []ast.Expr
	switch e := ast.Unparen(e).(type) {
	case *ast.FuncLit:
		return []node{e}
	case *ast.CompositeLit:
		parts = e.Elts
	case *ast.UnaryExpr:
		return c.held(e.X)
	case *ast.StarExpr:
		return c.held(e.X)
	case *ast.IndexExpr:
		return c.held(e.X)
	case *ast.IndexListExpr:
		return c.held(e.X)
	case *ast.CallExpr:
		if f := c.callee(e); f != nil {
			return []node{resultOf{f}}
		} else if fun := c.info.Types[e.Fun]; fun.IsType() || fun.IsBuiltin() {
			parts = e.Args
		}
	default:
		if selector, ok := e.(*ast.SelectorExpr); ok {
			if s := c.info.Selections[selector]; s != nil && s.Kind() == types.MethodVal {
				nodes = append(nodes, methodValue{selector})
			}
		}
		if n := c.named(e); n != nil {
			nodes = append(nodes, n)
		}
	}
	for _, part := range parts {
		nodes = append(nodes, c.held(part)...)
	}
	return nodes
}

// addInputs notes what the value of e depends on.
func (c collector) addInputs(w *write, e ast.Expr) {
	ast.Inspect(e, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncLit:
			return false
		case *ast.Ident:
			if v, ok := c.info.Uses[n].(*types.Var); ok && !v.IsField() {
				w.from = append(w.from, v)
			}
		case *ast.CallExpr:
			if literal, ok := ast.Unparen(n.Fun).(*ast.FuncLit); ok {
				w.from = append(w.from, literal)
			} else if f := c.callee(n); f != nil && differsByProcess(f) {
				w.source = f.FullName()
			} else if f != nil {
				w.from = append(w.from, f)
			}
		}
		return true
	})
}
