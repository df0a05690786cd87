package sourcecheck

import (
	"go/ast"
	"go/token"
	"go/types"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/types/typeutil"
)

var analyzer = &analysis.Analyzer{
	Name:       "sharedstate",
	Doc:        "summarise what each function calls, reads, writes and hands to Millrace",
	Run:        summarise,
	ResultType: reflect.TypeFor[*summary](),
}

func summarise(pass *analysis.Pass) (any, error) {
	s := newSummary()
	start := func(n node) collector {
		s.bodies[n] = new(body)
		return collector{summary: s, info: pass.TypesInfo, owner: n, body: s.bodies[n]}
	}
	for _, file := range pass.Files {
		for _, decl := range file.Decls {
			if f, ok := decl.(*ast.FuncDecl); ok && f.Body != nil {
				ast.Walk(start(pass.TypesInfo.Defs[f.Name]), f.Body)
			} else if group, ok := decl.(*ast.GenDecl); ok && group.Tok == token.VAR {
				for _, spec := range group.Specs {
					spec := spec.(*ast.ValueSpec)
					for _, name := range spec.Names {
						v := pass.TypesInfo.Defs[name].(*types.Var)
						s.perProcess[v] = hasDirective(group.Doc, spec.Doc, spec.Comment)
						ast.Walk(start(v), spec)
					}
				}
			}
		}
	}
	return s, nil
}

func hasDirective(groups ...*ast.CommentGroup) bool {
	return slices.ContainsFunc(groups, func(g *ast.CommentGroup) bool {
		return g != nil && slices.ContainsFunc(g.List, func(c *ast.Comment) bool { return strings.HasPrefix(c.Text, Directive) })
	})
}

// A collector fills in one body. It is passed by value, so that a change holds for one subtree.
type collector struct {
	*summary
	info  *types.Info
	owner node
	body  *body

	conditions []ast.Expr // that decide whether the current statement runs
	mentions   *[]node    // where a function that is named goes, if not to body.values
}

func (c collector) walk(nodes ...ast.Expr) {
	for _, n := range nodes {
		ast.Walk(c, n)
	}
}

func (c collector) under(condition ast.Expr) collector {
	if condition != nil {
		c.conditions = append(slices.Clip(c.conditions), condition)
	}
	return c
}

func (c collector) Visit(n ast.Node) ast.Visitor {
	switch n := n.(type) {
	case *ast.Ident:
		c.use(n)
	case *ast.FuncLit:
		c.literal(n)
		return nil
	case *ast.CallExpr:
		c.call(n)
		return nil
	case *ast.CompositeLit:
		c.composite(n)
	case *ast.AssignStmt:
		c.assignAll(n.Lhs, n.Rhs)
		for _, target := range n.Lhs {
			if _, plain := target.(*ast.Ident); !plain || n.Tok != token.ASSIGN {
				c.walk(target)
			}
		}
		c.walk(n.Rhs...)
		return nil
	case *ast.ValueSpec:
		targets := make([]ast.Expr, len(n.Names))
		for i, name := range n.Names {
			targets[i] = name
		}
		c.assignAll(targets, n.Values)
	case *ast.IncDecStmt:
		c.write(n.X, assigns, nil)
	case *ast.SendStmt:
		c.write(n.Chan, mutates, nil, n.Value)
	case *ast.RangeStmt:
		if n.Key != nil {
			c.write(n.Key, assigns, nil, n.X)
		}
		if n.Value != nil {
			c.assign(n.Value, n.X)
		}
		return c.under(n.X)
	case *ast.IfStmt:
		return c.under(n.Cond)
	case *ast.ForStmt:
		return c.under(n.Cond)
	case *ast.SwitchStmt:
		return c.under(n.Tag)
	case *ast.ReturnStmt:
		if f, ok := c.owner.(*types.Func); ok {
			for _, result := range n.Results {
				c.flow(resultOf{f}, result)
			}
		}
	}
	return c
}

func (c collector) mention(function node) {
	list := &c.body.values
	if c.mentions != nil {
		list = c.mentions
	}
	*list = append(*list, function)
}

func (c collector) use(name *ast.Ident) {
	switch o := c.info.Uses[name].(type) {
	case *types.Func:
		c.mention(o.Origin())
	case *types.Var:
		if isGlobal(o) {
			c.body.reads = append(c.body.reads, read{o, name.Pos()})
		}
	}
}

func (c collector) literal(f *ast.FuncLit) {
	c.mention(f)
	c.bodies[f] = new(body)
	ast.Walk(collector{summary: c.summary, info: c.info, owner: f, body: c.bodies[f], conditions: c.conditions}, f.Body)
	for n := range ast.Preorder(f.Body) {
		name, _ := n.(*ast.Ident)
		v, ok := c.info.Uses[name].(*types.Var)
		if ok && !v.IsField() && !isGlobal(v) && (v.Pos() < f.Pos() || v.Pos() >= f.End()) && !slices.Contains(c.captures[f], v) {
			c.captures[f] = append(c.captures[f], v)
		}
	}
}

func (c collector) composite(literal *ast.CompositeLit) {
	t := c.info.TypeOf(literal)
	if named, ok := types.Unalias(t).(*types.Named); ok {
		for method := range named.Origin().Methods() {
			if isOneOf(method.Name(), implicitMethods) {
				c.body.values = append(c.body.values, method)
			}
		}
	}
	if fields, ok := t.Underlying().(*types.Struct); ok {
		for i, element := range literal.Elts {
			if keyed, ok := element.(*ast.KeyValueExpr); ok {
				c.flow(c.named(keyed.Key), keyed.Value)
			} else {
				c.flow(fields.Field(i).Origin(), element)
			}
		}
	}
}

func (c collector) assignAll(targets, values []ast.Expr) {
	for i := 0; i < len(targets) && len(values) > 0; i++ {
		c.assign(targets[i], values[min(i, len(values)-1)])
	}
}

func (c collector) assign(target, value ast.Expr) {
	kind := assigns
	if call, ok := ast.Unparen(value).(*ast.CallExpr); ok {
		if flag, ok := flagKind(c.callee(call)); ok {
			kind = flag
		}
	}
	c.write(target, kind, nil, value)
	if element, ok := target.(*ast.IndexExpr); ok {
		c.flow(c.named(element.X), value)
	} else if v, ok := c.named(target).(*types.Var); ok {
		c.flow(v, value)
		if !v.IsField() && !isGlobal(v) && isReference(v.Type()) {
			c.write(value, mutates, v)
		}
	}
}

// write notes a change to the variable at the root of target, to a value made from inputs.
func (c collector) write(target ast.Expr, kind writeKind, via *types.Var, inputs ...ast.Expr) *write {
	v, indirect := c.root(target)
	if v == nil {
		return nil
	}
	if indirect && kind == assigns {
		kind = mutates
	}
	w := &write{variable: v, pos: target.Pos(), kind: kind, via: via}
	for _, input := range slices.Concat(inputs, c.conditions) {
		c.addInputs(w, input)
	}
	c.body.writes = append(c.body.writes, w)
	return w
}

func (c collector) flow(into node, value ast.Expr) {
	if held := c.held(value); into != nil && len(held) > 0 {
		c.holds[into] = append(c.holds[into], held...)
	}
}

func (c collector) callee(call *ast.CallExpr) *types.Func {
	if f, ok := typeutil.Callee(c.info, call).(*types.Func); ok {
		return f.Origin()
	}
	return nil
}

func (c collector) call(call *ast.CallExpr) {
	f := c.callee(call)
	inner := c
	inner.mentions = nil
	if literal, ok := ast.Unparen(call.Fun).(*ast.FuncLit); ok {
		c.body.calls = append(c.body.calls, literal)
	}
	if f == nil {
		if b, ok := typeutil.Callee(c.info, call).(*types.Builtin); ok && isOneOf(b.Name(), "copy delete clear") {
			c.write(call.Args[0], mutates, nil, call.Args[1:]...)
		}
		inner.walk(call.Fun)
		c.walk(call.Args...)
		return
	}
	c.body.calls = append(c.body.calls, f)
	if differsByProcess(f) {
		c.body.source = f.FullName()
	}
	if method, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok && f.Signature().Recv() != nil {
		inner.walk(method.X)
		if recv := f.Signature().Recv(); isReference(recv.Type()) {
			c.pass(call, method.X, recv, changesReceiver(f))
		}
	}
	for i := range call.Args {
		inner.argument(call, f, i)
	}
}

func (c collector) argument(call *ast.CallExpr, f *types.Func, i int) {
	arg, params := call.Args[i], f.Signature().Params()
	param, t := params.At(min(i, params.Len()-1)), c.info.TypeOf(arg)
	flag, isFlag := flagKind(f)
	switch {
	case isFlag && flag == customFlag && strings.HasSuffix(f.Name(), "Func"), ships(f) && staysInDriver(t):
		c.body.driven = append(c.body.driven, c.held(arg)...)
		c.mentions = &c.body.driven
	case isFlag:
		if i == 0 && strings.HasSuffix(f.Name(), "Var") {
			c.write(arg, flag, nil)
		}
	case ships(f):
		if held := c.held(arg); len(held) > 0 {
			c.body.shipped = append(c.body.shipped, held...)
			c.mentions = new([]node)
		}
	default:
		c.flow(param, arg)
		if isReference(t) {
			_, isAddress := ast.Unparen(arg).(*ast.UnaryExpr)
			c.pass(call, arg, param, changesArgument(f, i, isAddress))
		}
	}
	c.walk(arg)
}

// pass notes that a callee could change arg through param.
func (c collector) pass(call *ast.CallExpr, arg ast.Expr, param *types.Var, likely bool) {
	if w := c.write(arg, mutates, param, call); w != nil && likely {
		w.likelyBy = c.callee(call)
	}
}
