package ship

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/millrace-project/millrace/internal/codec"
)

// ambient is the state of the driver's process that task code may read without Bind. It goes
// with each stage, and not once, because a program may parse its flags at any time.
type ambient struct {
	process  uint64
	sequence int64
	flags    []flagValue
	zone     string // the encoded rules of time.Local, since hosts' zone files may differ
}

type flagValue struct{ name, value string }

var (
	thisProcess = rand.Uint64()

	ambientMu sync.Mutex
	captured  int64   // the last sequence number given out
	adopted   ambient // the newest that came from the driver

	zoneCodec = sync.OnceValue(func() *codec.Codec[time.Location] {
		c, err := codec.For[time.Location]()
		if err != nil {
			panic(err)
		}
		return c
	})
)

func captureAmbient() ambient {
	ambientMu.Lock()
	defer ambientMu.Unlock()
	captured++
	a := ambient{process: thisProcess, sequence: captured, zone: localZone()}
	flag.VisitAll(func(f *flag.Flag) {
		if isStandard(f) {
			a.flags = append(a.flags, flagValue{f.Name, f.Value.String()})
		}
	})
	return a
}

// isStandard reports whether f is known to read back what it prints. Flags of the program's
// own types need not; the source check refuses task code that reads their variables.
func isStandard(f *flag.Flag) bool {
	t := reflect.TypeOf(f.Value)
	return t.Kind() == reflect.Pointer && t.Elem().PkgPath() == "flag" && !strings.HasPrefix(f.Name, "test.")
}

func localZone() string {
	_ = time.Local.String() // Loads it.
	return string(zoneCodec().Append(nil, *time.Local))
}

// adopt writes only what differs, which in most programs is nothing after the first stage.
func (a ambient) adopt() error {
	ambientMu.Lock()
	defer ambientMu.Unlock()
	if a.process == thisProcess || a.process == adopted.process && a.sequence <= adopted.sequence {
		return nil
	}
	for _, sent := range a.flags {
		// A flag that only the driver declares has a variable that only the driver has.
		if f := flag.Lookup(sent.name); f != nil && f.Value.String() != sent.value {
			if err := f.Value.Set(sent.value); err != nil {
				return fmt.Errorf("giving flag -%s the driver's value: %w", sent.name, err)
			}
		}
	}
	if a.zone != localZone() {
		zone := zoneCodec().Decode(&codec.Decoder{Data: []byte(a.zone)})
		time.Local = &zone
	}
	adopted = a
	return nil
}
