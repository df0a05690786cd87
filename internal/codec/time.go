package codec

import (
	"encoding/binary"
	"strings"
	"sync"
	"time"
)

// A zone is one of these tags. Other zones add their name, and their offset at the instant.
const (
	zoneNil = iota
	zoneUTC
	zoneLocal
	zoneOther
	// zoneFixed has no rules, even if it shares its name with a zone that has, as "CET" does.
	zoneFixed
)

func appendTime(dst []byte, t time.Time) []byte {
	dst = binary.LittleEndian.AppendUint64(dst, uint64(t.Unix()))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(t.Nanosecond()))
	return appendZone(dst, t)
}

func (d *Decoder) time() time.Time {
	b := d.take(12)
	t := time.Unix(int64(binary.LittleEndian.Uint64(b)), int64(binary.LittleEndian.Uint32(b[8:])))
	return t.In(d.zone(t))
}

func appendLocation(dst []byte, location *time.Location) []byte {
	if location == nil {
		return append(dst, zoneNil)
	}
	return appendZone(dst, time.Unix(0, 0).In(location))
}

func (d *Decoder) location() *time.Location { return d.zone(time.Unix(0, 0)) }

func appendZone(dst []byte, t time.Time) []byte {
	switch location := t.Location(); location {
	case time.UTC:
		return append(dst, zoneUTC)
	case time.Local:
		return append(dst, zoneLocal)
	default:
		abbreviation, offset := t.Zone()
		tag := byte(zoneOther)
		if abbreviation == location.String() {
			if start, end := t.ZoneBounds(); start.IsZero() && end.IsZero() {
				tag = zoneFixed
			}
		}
		dst = appendString(append(dst, tag), location.String())
		return binary.LittleEndian.AppendUint32(dst, uint32(offset))
	}
}

// zone prefers the named zone, with all its rules, if it has the right offset at t.
func (d *Decoder) zone(t time.Time) *time.Location {
	tag := d.take(1)[0]
	switch tag {
	case zoneNil:
		return nil
	case zoneUTC:
		return time.UTC
	case zoneLocal:
		return time.Local
	}
	id := zoneID{d.String(), int(int32(binary.LittleEndian.Uint32(d.take(4))))}
	z := zonesOf(id)
	if z.named != nil && tag != zoneFixed {
		if _, offset := t.In(z.named).Zone(); offset == id.offset {
			return z.named
		}
	}
	return z.fixed
}

type zoneID struct {
	name   string
	offset int
}

type zones struct{ named, fixed *time.Location }

var (
	zonesMu    sync.RWMutex
	knownZones = map[zoneID]zones{}
)

func zonesOf(id zoneID) zones {
	zonesMu.RLock()
	z, ok := knownZones[id]
	zonesMu.RUnlock()
	if ok {
		return z
	}
	id.name = strings.Clone(id.name)
	z.fixed = time.FixedZone(id.name, id.offset)
	if id.name != "" && id.name != "UTC" && id.name != "Local" {
		z.named, _ = time.LoadLocation(id.name) // A fixed zone may have any name.
	}
	zonesMu.Lock()
	defer zonesMu.Unlock()
	knownZones[id] = z
	return z
}
