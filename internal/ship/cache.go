package ship

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/millrace-project/millrace/internal/codec"
	"github.com/millrace-project/millrace/internal/plan"
)

// A Cache decodes for one executor, so that all its stages and tasks share one copy of each
// argument of Bind. An argument lives as long as a Program that uses it, and then for a few
// more stages. The zero value is ready, and safe for concurrent use.
type Cache struct {
	mu        sync.Mutex
	arguments map[argumentKey]weak.Pointer[argument]
	recent    [4][]use // keeps alive what the latest stages with arguments used
}

type argumentKey struct {
	id  [16]byte
	typ reflect.Type
}

// An argument is a decoded argument of Bind.
type argument struct {
	pointer reflect.Value
	nested  bool  // it holds bound functions
	uses    []use // their arguments
	lazy    bool  // parts of it fill themselves in, as a strings.Replacer does, so each task copies those

	mutable     bool
	fingerprint uint64
	changed     atomic.Bool
}

// A use is an argument, with the place where it was bound.
type use struct {
	site string
	*argument
}

// A Program is a decoded value, shared by the tasks of a stage.
type Program struct {
	Value any
	uses  []use
}

// Decode is the inverse of [Encode]. It keeps code and blobs, which must never change. They
// must come from a process with the same [ProgramFiles], as tasktrackers confirm by their hashes.
//
// If they come from another process, Decode also adopts its flag values and time zone.
func (c *Cache) Decode(code []byte, blobs []plan.Blob) (*Program, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.arguments, func(_ argumentKey, p weak.Pointer[argument]) bool { return p.Value() == nil })
	d := decoder{cache: c, blobs: blobs}
	pointer, err := codec.DecodeValue(code, reflect.TypeFor[parcel](), &d)
	if err != nil {
		return nil, fmt.Errorf("decoding a stage's code: %w", err)
	}
	if len(d.uses) > 0 {
		copy(c.recent[1:], c.recent[:])
		c.recent[0] = d.uses
	}
	p := pointer.Interface().(*parcel)
	return &Program{Value: p.value, uses: d.uses}, p.ambient.adopt()
}

func (d *decoder) argument(r *recipe) (*argument, error) {
	makeType := reflect.TypeOf(r.make)
	key := argumentKey{r.id, makeType.In(makeType.NumIn() - 1)}
	arg := d.cache.arguments[key].Value()
	if arg == nil || arg.changed.Load() || slices.ContainsFunc(arg.uses, func(u use) bool { return u.changed.Load() }) {
		var err error
		if arg, err = d.newArgument(r, key.typ); err != nil {
			return nil, err
		}
		if d.cache.arguments == nil {
			d.cache.arguments = map[argumentKey]weak.Pointer[argument]{}
		}
		d.cache.arguments[key] = weak.Make(arg)
	}
	for _, u := range append([]use{{r.site, arg}}, arg.uses...) {
		if !slices.ContainsFunc(d.uses, func(known use) bool { return known.argument == u.argument }) {
			d.uses = append(d.uses, u)
		}
	}
	return arg, nil
}

func (d *decoder) newArgument(r *recipe, t reflect.Type) (_ *argument, err error) {
	data := []byte(r.inline)
	if slices.Contains(r.blobs, r.id) {
		if data, err = d.blob(r.id); err != nil {
			return nil, err
		}
	}
	inner := decoder{cache: d.cache, blobs: d.blobs}
	arg := &argument{nested: r.nested, mutable: codec.Mutable(t)}
	if arg.pointer, err = codec.DecodeValue(data, t, &inner); err == nil && arg.mutable {
		arg.fingerprint, err = codec.Fingerprint(arg.pointer)
	}
	if err == nil && arg.mutable {
		_, arg.lazy, err = codec.CopyLazy(arg.pointer)
	}
	arg.uses = inner.uses
	return arg, err
}

func (d *decoder) blob(id [16]byte) ([]byte, error) {
	for _, blob := range d.blobs {
		if blob.ID == id {
			return blob.Data, nil
		}
	}
	return nil, fmt.Errorf("blob %x was not sent", id)
}

// Verify fails if a task has changed an argument of Bind. It reads every argument that could
// be changed, so call it once after each task.
func (p *Program) Verify() error {
	for _, u := range p.uses {
		if !u.mutable {
			continue
		}
		if now, err := codec.Fingerprint(u.pointer); err != nil || now != u.fingerprint {
			u.changed.Store(true)
		}
		if u.changed.Load() {
			return fmt.Errorf("%s: a task changed the %v given to Bind or Setup, which all tasks share; "+
				"copy it first, in the function that receives it", u.site, u.pointer.Type().Elem())
		}
	}
	return nil
}
