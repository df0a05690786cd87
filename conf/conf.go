// Package conf declares every Millrace setting once, with its default and help, and
// loads values from Hadoop-style XML files and command-line options.
//
// A setting has Hadoop's name where Hadoop has one, so one directory can configure both
// Millrace and stock Hadoop clients. Keys that Millrace does not declare are kept for
// user code and storage clients, except under "millrace.", where they are mistakes.
package conf

import (
	"fmt"
	"maps"
	"os"
	"os/user"
	"regexp"
	"slices"
	"strings"
)

// A Conf is an immutable set of values. Declared settings are checked when it is made,
// so reading one cannot fail. A nil *Conf holds the defaults.
type Conf struct {
	values map[string]string
}

// New returns a Conf with the given values over the defaults.
func New(values map[string]string) (*Conf, error) {
	return (*Conf)(nil).With(values)
}

// With returns a copy of c in which the given values replace its own.
func (c *Conf) With(values map[string]string) (*Conf, error) {
	next := &Conf{values: c.Values()}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		current := CurrentName(key)
		if _, both := values[current]; current == key || !both {
			next.values[current] = values[key]
		}
	}
	for _, key := range slices.Sorted(maps.Keys(next.values)) {
		value, bounded := next.expand(next.values[key])
		if !bounded {
			return nil, fmt.Errorf("setting %s grows without end, as it refers to itself", key)
		} else if err := check(key, value); err != nil {
			return nil, err
		}
	}
	return next, nil
}

// Values returns a copy of the values that were set, as they were written.
func (c *Conf) Values() map[string]string {
	values := map[string]string{}
	if c != nil {
		maps.Copy(values, c.values)
	}
	return values
}

// Lookup returns the value of any key, or its declared default, and whether the key was
// set. References such as ${user.name}, ${env.HOME} and ${other.key} are expanded.
func (c *Conf) Lookup(key string) (value string, set bool) {
	value, set = c.raw(CurrentName(key))
	value, _ = c.expand(value)
	return value, set
}

// expand replaces references, unless they would add more than any setting needs.
func (c *Conf) expand(value string) (_ string, bounded bool) {
	room := 1 << 20
	// The depth is Hadoop's, and ends references that form a cycle.
	for depth := 0; depth < 20 && room >= 0 && strings.Contains(value, "${"); depth++ {
		value = reference.ReplaceAllStringFunc(value, func(ref string) string {
			text := c.resolve(ref)
			if room -= max(len(text)-len(ref), 0); room < 0 {
				return ref
			}
			return text
		})
	}
	return value, room >= 0
}

func (c *Conf) raw(key string) (string, bool) {
	if c != nil {
		if value, ok := c.values[key]; ok {
			return value, true
		}
	}
	return declared[key].Default, false
}

var reference = regexp.MustCompile(`\$\{[^}$\s]+\}`)

// resolve leaves a reference that it does not know as it is, as Hadoop does.
func (c *Conf) resolve(ref string) string {
	name := ref[2 : len(ref)-1]
	if variable, ok := strings.CutPrefix(name, "env."); ok {
		variable, fallback, hasFallback := strings.Cut(variable, ":-")
		if value := os.Getenv(variable); value != "" {
			return value
		} else if hasFallback {
			return fallback
		}
		return ref
	}
	if value, set := c.raw(CurrentName(name)); set || value != "" {
		return value
	}
	switch name {
	case "user.name":
		if u, err := user.Current(); err == nil {
			return u.Username
		}
	case "user.home":
		if home, err := os.UserHomeDir(); err == nil {
			return home
		}
		if u, err := user.Current(); err == nil {
			return u.HomeDir
		}
	}
	return ref
}

func check(key, value string) error {
	if d, ok := declared[key]; ok {
		if err := d.check(value); err != nil {
			return fmt.Errorf("setting %s=%q: %w", key, value, err)
		}
	} else if strings.HasPrefix(key, "millrace.") {
		return fmt.Errorf("unknown setting %s; did you mean %s?", key, closestKey(key))
	}
	return nil
}
