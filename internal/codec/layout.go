package codec

import (
	"fmt"
	"net/netip"
	"reflect"
	"sync"
	"time"
	"unsafe"
)

// A layout is a type compiled for values: nested structs are flattened, and neighbouring
// numbers merged into one copy.
type layout struct {
	typ   reflect.Type
	size  uintptr
	steps []step

	flat      bool // holds no pointers
	dense     bool // flat and without padding: its memory is its encoding
	immutable bool
	dynamic   bool // may lead to an interface or a function
	once      bool // holds a sync.Once, and so may fill itself in when it is first used
	lazy      bool // may lead to a sync.Once
}

type step struct {
	kind   stepKind
	offset uintptr
	count  int     // bytes to copy, or an array's length
	elem   *layout // of an array, slice, pointer or map
	key    *layout // of a map
	typ    reflect.Type
}

type stepKind uint8

const (
	stepWord stepKind = iota // a copy of 8 bytes
	stepCopy
	stepString
	stepDenseSlice
	stepSlice
	stepArray
	stepPointer
	stepMap
	stepInterface
	stepFunc
	stepHook
	stepTime
	stepLocation
	stepAddr
)

type recordHook interface {
	AppendRecord(dst []byte) []byte
	ParseRecord(data []byte) error
}

var (
	hookType     = reflect.TypeFor[recordHook]()
	timeType     = reflect.TypeFor[time.Time]()
	locationType = reflect.TypeFor[*time.Location]()
	addrType     = reflect.TypeFor[netip.Addr]()
)

// processBound holds the packages whose structs mean something only in the process that made
// them, although their fields could be copied.
var processBound = map[string]bool{
	"unique": true, "weak": true, "reflect": true, "internal/abi": true, "internal/poll": true,
}

// is reports whether t is the struct type known, or is defined as it (type Day time.Time).
func is(t, known reflect.Type) bool { return t.Kind() == reflect.Struct && t.ConvertibleTo(known) }

// declares reports whether t has the interface's methods, and not from an embedded field,
// whose methods know nothing of the fields beside it.
func declares(t, methods reflect.Type) bool {
	if !reflect.PointerTo(t).Implements(methods) {
		return false
	}
	if t.Kind() == reflect.Struct {
		for f := range t.Fields() {
			if f.Anonymous && (f.Type.Implements(methods) || reflect.PointerTo(f.Type).Implements(methods)) {
				return false
			}
		}
	}
	return true
}

func hooked(t reflect.Type) bool { return t.PkgPath() != "" && declares(t, hookType) }

var recordLayouts, funcLayouts sync.Map // reflect.Type → *layout

// layoutOf compiles t. Functions are refused unless funcs is set.
func layoutOf(t reflect.Type, funcs bool) (*layout, error) {
	cache := &recordLayouts
	if funcs {
		cache = &funcLayouts
	}
	if l, ok := cache.Load(t); ok {
		return l.(*layout), nil
	}
	c := compiler{funcs: funcs, layouts: map[reflect.Type]*layout{}}
	l, err := c.compile(t, "")
	if err != nil {
		return nil, fmt.Errorf("type %v cannot be encoded: %w", t, err)
	}
	c.markWhatTheyLeadTo()
	cache.Store(t, l)
	return l, nil
}

type compiler struct {
	funcs   bool
	layouts map[reflect.Type]*layout
}

// compile returns the layout of t, which is unfinished if t is recursive. Its flags are then
// still false, as is right for a type that points to itself.
func (c *compiler) compile(t reflect.Type, path string) (*layout, error) {
	if l := c.layouts[t]; l != nil {
		return l, nil
	}
	l := &layout{typ: t, size: t.Size()}
	c.layouts[t] = l
	if err := c.add(l, t, 0, path); err != nil {
		return nil, err
	}
	l.flat, l.immutable = true, true
	for i := range l.steps {
		switch s := &l.steps[i]; s.kind {
		case stepCopy:
			if s.count == 8 {
				s.kind = stepWord
			}
		case stepArray:
			l.flat, l.immutable = l.flat && s.elem.flat, l.immutable && s.elem.immutable
		case stepString, stepTime, stepLocation, stepAddr:
			l.flat = false
		default:
			l.flat, l.immutable = false, false
		}
	}
	l.flat = l.flat && !hasPointers(t) // Blank fields have no step.
	l.dense = l.flat && l.fixedSize() == int(l.size)
	return l, nil
}

func hasPointers(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Struct:
		for f := range t.Fields() {
			if hasPointers(f.Type) {
				return true
			}
		}
		return false
	case reflect.Array:
		return t.Len() > 0 && hasPointers(t.Elem())
	default:
		return t.Kind() > reflect.Complex128
	}
}

// add appends the steps for a value of type t at offset.
func (c *compiler) add(l *layout, t reflect.Type, offset uintptr, path string) (err error) {
	s := step{offset: offset, typ: t}
	l.once = l.once || t == reflect.TypeFor[sync.Once]()
	switch kind := t.Kind(); {
	case hooked(t) && t.Implements(hookType):
		return fmt.Errorf("%v.ParseRecord needs a pointer receiver, or what it parses is lost", t)
	case hooked(t):
		s.kind = stepHook
	case is(t, timeType):
		s.kind = stepTime
	case is(t, addrType):
		s.kind = stepAddr
	case t == locationType:
		s.kind = stepLocation
	case t.Size() == 0 || t == reflect.TypeFor[sync.Mutex]() || t == reflect.TypeFor[sync.RWMutex]():
		return nil
	case kind <= reflect.Complex128:
		l.addCopy(offset, t.Size())
		return nil
	case kind == reflect.Struct && !processBound[t.PkgPath()]:
		for f := range t.Fields() {
			if f.Name != "_" && err == nil {
				err = c.add(l, f.Type, offset+f.Offset, path+"."+f.Name)
			}
		}
		return err
	case kind == reflect.String:
		s.kind = stepString
	case kind == reflect.Array:
		s.kind, s.count = stepArray, t.Len()
		if s.elem, err = c.compile(t.Elem(), path+"[]"); err == nil && s.elem.dense {
			l.once = l.once || s.elem.once
			l.addCopy(offset, t.Size())
			return nil
		}
	case kind == reflect.Slice:
		s.kind = stepSlice
		if s.elem, err = c.compile(t.Elem(), path+"[]"); err == nil && s.elem.dense && s.elem.size > 0 {
			s.kind = stepDenseSlice
		}
	case kind == reflect.Pointer:
		s.kind = stepPointer
		s.elem, err = c.compile(t.Elem(), path)
	case kind == reflect.Map:
		s.kind = stepMap
		if s.key, err = c.compile(t.Key(), path+"[key]"); err == nil {
			s.elem, err = c.compile(t.Elem(), path+"[]")
		}
	case kind == reflect.Interface:
		s.kind = stepInterface
	case kind == reflect.Func && c.funcs:
		s.kind = stepFunc
	default:
		return fmt.Errorf("%s, which means nothing in another process; leave it out, "+
			"or give the type that holds it AppendRecord and ParseRecord methods", describe(path, t))
	}
	l.steps = append(l.steps, s)
	return err
}

func describe(path string, t reflect.Type) string {
	switch {
	case path == "":
		return fmt.Sprintf("it is a %v", t)
	case path[0] == '.':
		return fmt.Sprintf("field %s is a %v", path[1:], t)
	default:
		return fmt.Sprintf("element %s is a %v", path, t)
	}
}

func (l *layout) addCopy(offset, size uintptr) {
	if n := len(l.steps); n > 0 {
		if last := &l.steps[n-1]; last.kind == stepCopy && last.offset+uintptr(last.count) == offset {
			last.count += int(size)
			return
		}
	}
	l.steps = append(l.steps, step{kind: stepCopy, offset: offset, count: int(size)})
}

// markWhatTheyLeadTo spreads the flags until nothing changes, since layouts may form cycles.
func (c *compiler) markWhatTheyLeadTo() {
	for changed := true; changed; {
		changed = false
		for _, l := range c.layouts {
			for i := range l.steps {
				if !l.dynamic && l.steps[i].dynamic() {
					l.dynamic, changed = true, true
				}
				if !l.lazy && (l.once || l.steps[i].lazy()) {
					l.lazy, changed = true, true
				}
			}
		}
	}
}

func (s *step) dynamic() bool {
	return s.kind == stepInterface || s.kind == stepFunc || s.elem != nil && s.elem.dynamic || s.key != nil && s.key.dynamic
}

func (s *step) lazy() bool {
	return s.kind == stepInterface || s.elem != nil && s.elem.lazy || s.key != nil && s.key.lazy
}

func (l *layout) fixedSize() int {
	size := 0
	for _, s := range l.steps {
		switch {
		case s.kind == stepWord || s.kind == stepCopy:
			size += s.count
		case s.kind == stepArray && s.elem.flat:
			size += s.count * s.elem.fixedSize()
		default:
			return -1
		}
	}
	return size
}

// at returns the address of element i of the array at base.
func (l *layout) at(base unsafe.Pointer, i int) unsafe.Pointer {
	return unsafe.Add(base, uintptr(i)*l.size)
}
