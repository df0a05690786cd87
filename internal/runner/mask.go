package runner

import (
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/conf"
)

// Mask stands in for a secret.
const Mask = "********"

// SecretValues lists the text that must not appear in a program's logs or history. Logs are
// masked a line at a time, so a secret of several lines is listed line by line.
func SecretValues(c *conf.Conf, secrets map[string]string) (values []string) {
	// Anything shorter would more often match by chance than be a secret.
	const shortest = 6
	add := func(secret string) {
		for line := range strings.Lines(secret) {
			if line = strings.TrimSpace(line); len(line) >= shortest {
				// Both slog and %q escape what they quote, and slog may quote what %q has.
				values = append(values, slices.Compact([]string{line, escaped(line), escaped(escaped(line))})...)
			}
		}
	}
	for _, secret := range secrets {
		add(secret)
	}
	for key := range c.Values() {
		if value, _ := c.Lookup(key); conf.IsSecret(key) && key != conf.Secrets.Key && key != conf.SecretFile.Key {
			add(value)
		}
	}
	// One secret may begin another.
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	return values
}

func escaped(text string) string {
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}

// Masker replaces each of values with [Mask].
func Masker(values []string) *strings.Replacer {
	var pairs []string
	for _, value := range values {
		pairs = append(pairs, value, Mask)
	}
	return strings.NewReplacer(pairs...)
}

// A MaskedLog masks what is written to Out, which must come in whole lines.
type MaskedLog struct {
	Out    io.Writer
	Masker *strings.Replacer
}

func (l MaskedLog) Write(lines []byte) (int, error) {
	if _, err := io.WriteString(l.Out, l.Masker.Replace(string(lines))); err != nil {
		return 0, err
	}
	return len(lines), nil
}
