// This program ships each kind of function to a second process of itself, which prints what
// they return. It builds as an executable and as a plugin.
package main

import (
	"bytes"
	"encoding/gob"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"time"

	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/ship"
)

var greeting = flag.String("greeting", "default", "")

// Driver stands in for the framework's, which is all that a loader looks for.
type Driver struct{}

func (*Driver) Main(run func(*Driver, []string) error) {
	if err := run(nil, os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func main() { new(Driver).Main(Run) }

type message struct {
	Code  []byte
	Blobs []plan.Blob
}

func Run(_ *Driver, args []string) error {
	if len(args) > 0 {
		return execute()
	}
	n := len(os.Args[0])
	for name, f := range map[string]any{
		"closure": func() int { return n }, "generic closure": capture[int](n), "inlined closure": inlined[int](n),
		"method value": box[int]{n}.show, "generic method value": address(reflect.ValueOf(pick).Pointer()).beside[int],
		"generic method value in generic code": methodOf[int](address(reflect.ValueOf(pick).Pointer())),
		"closure in a generic method":          box[int]{n}.capture[bool](),
	} {
		if _, _, err := ship.Encode(f); err == nil {
			return fmt.Errorf("a %s was accepted", name)
		}
	}
	*greeting, time.Local = "driver's", time.FixedZone("XYZ", 3600)
	var m message
	var err error
	m.Code, m.Blobs, err = ship.Encode([]shower{
		call[string]{strings.ToUpper, "library"},
		call[string]{func(s string) string { return s }, "literal"},
		call[time.Duration]{time.Duration.String, time.Second},
		call[float64]{typeName[float64], 0},
		fromGeneric[int8](), fromGeneric[*Driver](), &box[uint]{7}, box[int]{}.as[int16](),
		call[box[int]]{func(b box[int]) string { return b.beside[uint8]() }, box[int]{3}},
		call[int]{ship.Bind(strings.Repeat("ab", 1<<15), pick), 1},
		call[int]{ship.Bind[shower](fromGeneric[bool](), nest), 2},
		call[int]{func(int) string { return *greeting + time.Unix(0, 0).Format("-15MST") }, 0},
	})
	if err != nil {
		return err
	}
	var input bytes.Buffer
	if err := gob.NewEncoder(&input).Encode(m); err != nil {
		return err
	}
	executable, plugin, err := ship.ProgramFiles()
	if err != nil || plugin != os.Getenv(ship.PluginVariable) {
		return fmt.Errorf("the plugin is given as %q, with error %v", plugin, err)
	}
	child := exec.Command(executable, "executor")
	child.Stdin, child.Stdout, child.Stderr = &input, os.Stdout, os.Stderr
	return child.Run()
}

func execute() error {
	var m message
	if err := gob.NewDecoder(os.Stdin).Decode(&m); err != nil {
		return err
	}
	p, err := new(ship.Cache).Decode(m.Code, m.Blobs)
	if err != nil {
		return err
	}
	for _, s := range p.Value.([]shower) {
		fmt.Print(s.show(), " ")
	}
	_, _, err = ship.Encode(p.Value)
	return err
}

type shower interface{ show() string }

type call[T any] struct {
	f   func(T) string
	arg T
}

func (c call[T]) show() string { return c.f(c.arg) }

type box[T any] struct{ v T }

func (b box[T]) show() string { return fmt.Sprint(b.v) }

func (b box[T]) beside[U any]() string { return fmt.Sprintf("%v%T", b.v, *new(U)) }

//go:noinline
func (box[T]) as[U any]() shower {
	return call[T]{f: func(T) string { return typeName(*new(U)) }}
}

//go:noinline
func (b box[T]) capture[U any]() func() any { return func() any { return []any{new(U), b.v} } }

// An address is a receiver that looks like a dictionary.
type address uintptr

func (a address) beside[U any]() any { return []any{a, new(U)} }

//go:noinline
func methodOf[U any](a address) func() any { return a.beside[U] }

func typeName[T any](v T) string { return fmt.Sprintf("%T", v) }

//go:noinline
func fromGeneric[T any]() shower { return call[T]{f: typeName[T]} }

//go:noinline
func capture[T any](n int) func() any { return func() any { return []any{new(T), n} } }

func constant(n int) func() int { return func() int { return n } }

//go:noinline
func inlined[T any](n int) func() int { return constant(n) }

func pick(text string) func(int) string { return func(i int) string { return text[i : i+1] } }

func nest(s shower) func(int) string {
	return func(n int) string { return strings.Repeat(s.show(), n) }
}
