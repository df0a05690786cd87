package ship

import (
	"fmt"
	"reflect"
	"runtime"
	"sync"
	"unsafe"
	"weak"

	"github.com/zeebo/xxh3"

	"github.com/millrace-project/millrace/internal/codec"
	"github.com/millrace-project/millrace/internal/plan"
)

// Bind returns a function that stands for make(arg) and can be shipped. arg is encoded now,
// so later changes to it have no effect. If make or arg cannot be shipped, Encode says so.
//
// The result can be called anywhere, but slowly; tasks use [Resolve].
func Bind[A, F any](arg A, make func(A) F) F { return funcAt[F](bind(reflect.ValueOf(&arg), make)) }

// Setup is Bind for a make that needs the task, or may fail. Its result must be resolved
// before it is called. Within the argument of a function being resolved, it is.
func Setup[E, A, F any](arg A, make func(E, A) (F, error)) F {
	return funcAt[F](bind(reflect.ValueOf(&arg), make))
}

// A recipe is how a bound function travels.
type recipe struct {
	site   string
	make   any
	nested bool       // the argument holds bound functions
	id     [16]byte   // of the encoded argument
	inline string     // the encoded argument, unless it is a blob
	blobs  [][16]byte // all that it needs, at any depth
}

// blobSize is the size from which an argument is sent apart, so that stages can share it.
const blobSize = 16 << 10

// A binding is what stands behind a bound function.
type binding struct {
	site  string
	make  reflect.Value
	code  []byte // the encoded recipe
	blobs []plan.Blob
	err   error // why it cannot be shipped
	// nested is as in its recipe.
	nested bool

	// argument decodes lazily, because the driver seldom calls what it binds.
	argument func() (*argument, error)
	stub     unsafe.Pointer

	mu   sync.Mutex
	idle []reflect.Value // results of make that no call of the stub is using
}

func bind(arg reflect.Value, make any) unsafe.Pointer {
	b := &binding{site: Site(), make: reflect.ValueOf(make)}
	if result := b.make.Type().Out(0); result.Kind() != reflect.Func || b.make.IsNil() {
		panic(fmt.Errorf("%s: Bind and Setup need a function that returns a function, not %#v", b.site, make))
	}
	if err := b.encode(arg); err != nil {
		b.err = fmt.Errorf("%s: Bind: %w", b.site, err)
		b.argument = func() (*argument, error) { return &argument{pointer: arg}, nil }
	}
	return b.newStub()
}

func (b *binding) encode(arg reflect.Value) error {
	var e encoder
	data, err := e.encode(arg)
	if err != nil {
		return err
	}
	r := recipe{site: b.site, make: b.make.Interface(), nested: e.bound, id: xxh3.Hash128(data).Bytes()}
	if len(data) < blobSize {
		r.inline = string(data)
	} else {
		e.add(plan.Blob{ID: r.id, Data: data})
	}
	if _, err := e.encode(reflect.ValueOf(&r.make)); err != nil { // For its blobs, if it is bound itself.
		return err
	}
	for _, blob := range e.blobs {
		r.blobs = append(r.blobs, blob.ID)
	}
	b.code, err = e.encode(reflect.ValueOf(&r))
	b.blobs, b.nested = e.blobs, r.nested
	b.argument = sync.OnceValues(func() (*argument, error) {
		d := decoder{cache: new(Cache), blobs: b.blobs}
		return d.argument(&r)
	})
	return err
}

// binding is the inverse of binding.encode.
func (d *decoder) binding(code []byte) (*binding, error) {
	pointer, err := codec.DecodeValue(code, reflect.TypeFor[recipe](), d)
	if err != nil {
		return nil, err
	}
	r := pointer.Interface().(*recipe)
	arg, err := d.argument(r)
	if err != nil {
		return nil, fmt.Errorf("%s: Bind: %w", r.site, err)
	}
	b := &binding{site: r.site, make: reflect.ValueOf(r.make), code: code, nested: r.nested, argument: func() (*argument, error) { return arg, nil }}
	for _, id := range r.blobs {
		data, err := d.blob(id)
		if err != nil {
			return nil, err
		}
		b.blobs = append(b.blobs, plan.Blob{ID: id, Data: data})
	}
	return b, nil
}

// stubs finds the binding behind a stub's address. A stub and its binding point to each
// other, so an entry is alive for just as long as its stub.
var stubs sync.Map // uintptr → weak.Pointer[binding]

// stubCode is the code address that all results of reflect.MakeFunc share.
var stubCode = reflect.MakeFunc(reflect.TypeFor[func()](), nil).Pointer()

func (b *binding) newStub() unsafe.Pointer {
	b.stub = closureOf(reflect.MakeFunc(b.make.Type().Out(0), b.call))
	entry := weak.Make(b)
	stubs.Store(uintptr(b.stub), entry)
	runtime.AddCleanup(b, func(address uintptr) { stubs.CompareAndDelete(address, entry) }, uintptr(b.stub))
	return b.stub
}

func bindingOf(f unsafe.Pointer) *binding {
	if f == nil || codeOf(f) != stubCode {
		return nil
	}
	if entry, ok := stubs.Load(uintptr(f)); ok {
		return entry.(weak.Pointer[binding]).Value()
	}
	return nil
}

func closureOf(f reflect.Value) unsafe.Pointer {
	variable := reflect.New(f.Type())
	variable.Elem().Set(f)
	return *(*unsafe.Pointer)(variable.UnsafePointer())
}

// call serves the stub. Results of make may keep state, so no two calls use one at once.
func (b *binding) call(args []reflect.Value) []reflect.Value {
	var f reflect.Value
	b.mu.Lock()
	if n := len(b.idle); n > 0 {
		f, b.idle = b.idle[n-1], b.idle[:n-1]
	}
	b.mu.Unlock()
	if !f.IsValid() {
		var err error
		if f, err = b.instantiate(reflect.Value{}); err != nil {
			panic(err)
		}
	}
	defer func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.idle = append(b.idle, f)
	}()
	if f.Type().IsVariadic() {
		return f.CallSlice(args)
	}
	return f.Call(args)
}

// Resolve returns what a bound f stands for, by calling its make, and any other f as it is.
// Bound functions within its argument are resolved too, in a copy. Each task resolves each
// of its functions once.
func Resolve[E, F any](env E, f F) (F, error) {
	if reflect.TypeFor[F]().Kind() != reflect.Func || bindingOf(wordOf(f)) == nil {
		return f, nil
	}
	closure, err := resolve(reflect.ValueOf(env), wordOf(f))
	return funcAt[F](closure), err
}

// resolve leaves the results of Setup as they are if there is no env.
func resolve(env reflect.Value, f unsafe.Pointer) (unsafe.Pointer, error) {
	for b := bindingOf(f); b != nil && (env.IsValid() || !b.needsEnv()); b = bindingOf(f) {
		made, err := b.instantiate(env)
		if err != nil {
			return nil, err
		}
		f = closureOf(made)
	}
	return f, nil
}

// NeedsEnv reports whether the function f was made by Setup, or may hold one that was.
func NeedsEnv[F any](f F) bool {
	b := bindingOf(wordOf(f))
	return b != nil && (b.needsEnv() || b.nested)
}

func (b *binding) needsEnv() bool { return b.make.Type().NumIn() == 2 }

// instantiate calls make.
func (b *binding) instantiate(env reflect.Value) (reflect.Value, error) {
	var none reflect.Value
	if b.needsEnv() && (!env.IsValid() || !env.CanConvert(b.make.Type().In(0))) {
		return none, fmt.Errorf("%s: a function made by Setup needs a task; give it to an operator, or to mapreduce.Resolve", b.site)
	}
	arg, err := b.argument()
	if err != nil {
		return none, err
	}
	pointer := arg.pointer
	if arg.lazy {
		if pointer, _, err = codec.CopyLazy(pointer); err != nil {
			return none, err
		}
	}
	if arg.nested {
		pointer, err = codec.ReplaceFuncs(pointer, func(f unsafe.Pointer) (unsafe.Pointer, error) { return resolve(env, f) })
		if err != nil {
			return none, err
		}
	}
	in := []reflect.Value{pointer.Elem()}
	if b.needsEnv() { // The public type of a task is defined as the engine's.
		in = []reflect.Value{env.Convert(b.make.Type().In(0)), pointer.Elem()}
	}
	out := b.make.Call(in)
	if b.needsEnv() && !out[1].IsNil() {
		return none, fmt.Errorf("%s: Setup: %w", b.site, out[1].Interface().(error))
	}
	if out[0].IsNil() {
		return none, fmt.Errorf("%s: the function given to Bind or Setup returned nil", b.site)
	}
	return out[0], nil
}
