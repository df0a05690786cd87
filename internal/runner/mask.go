package runner

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"io"
	"maps"
	"net/url"
	"regexp"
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
	all := slices.Collect(maps.Values(secrets))
	for key := range c.Values() {
		switch value, _ := c.Lookup(key); {
		case key == conf.Secrets.Key || key == conf.SecretFile.Key:
		case !conf.IsSecret(key):
			all = append(all, secretsWithin(value, tellsApart)...)
		case tellsApart(key, value):
			all = append(all, value)
		}
	}
	for _, secret := range all {
		values = append(values, base64.StdEncoding.EncodeToString([]byte(secret)))
		for line := range strings.Lines(secret) {
			// The brackets that a key file has on lines of their own say nothing.
			if line = strings.TrimSpace(line); line == strings.TrimSpace(secret) || strings.Trim(line, "{}[],") != "" {
				values = append(values, spellings(line)...)
			}
		}
	}
	// One secret may begin another.
	slices.SortFunc(values, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.DeleteFunc(slices.Compact(values), func(value string) bool { return value == "" })
}

// isSwitch spares the value of a setting such as hadoop.security.token.service.use_ip.
func isSwitch(value string) bool {
	value = strings.ToLower(strings.TrimSpace(value))
	return value == "true" || value == "false"
}

// tellsApart reports whether a secret key's value is to be masked wherever it appears. The 3 of
// token.column=3 would garble every result, so a short one needs a key that leaves no doubt.
func tellsApart(key, value string) bool {
	return !isSwitch(value) && (len(value) >= 6 || surelySecret.MatchString(key))
}

var (
	surelySecret = regexp.MustCompile(`(?i)(pass(word|wd|phrase)|secret)$`)
	// A password may hold a slash, unless it starts as a port and a path do. MySQL's form has no scheme.
	urlPassword = regexp.MustCompile(`://[^/\s:]*:([^/\s]+|\d*[^/\s\d@][^/\s@]*/[^\s@]*|/[^\s@]+)@|(?:\w+://)?[\w.-]+:(\S+)@(?:tcp|unix)\(`)
	assignment  = regexp.MustCompile(`(?:^|[\s,;?&])([\w.-]+)=(?:'([^']+)'|"([^"]+)"|([^\s,;&]+))`)
)

// SecretsWithin finds the password of a URL, and the secret ones among pairs such as a query's.
func SecretsWithin(text string) []string {
	return secretsWithin(text, func(_, value string) bool { return !isSwitch(value) })
}

func secretsWithin(text string, wanted func(key, value string) bool) (secrets []string) {
	for _, m := range urlPassword.FindAllStringSubmatch(text, -1) {
		secrets = append(secrets, cmp.Or(m[1], m[2]))
	}
	for _, m := range assignment.FindAllStringSubmatch(text, -1) {
		if value := cmp.Or(m[2], m[3], m[4]); conf.IsSecret(m[1]) && wanted(m[1], value) {
			secrets = append(secrets, value)
		} else {
			secrets = append(secrets, secretsWithin(value, wanted)...) // It may be a list of pairs itself.
		}
	}
	return secrets
}

// spellings returns text as it is, and as libraries put it into messages.
func spellings(text string) []string {
	inJSON, _ := json.Marshal(text) // A string always can be.
	return []string{
		text, escaped(text), escaped(escaped(text)), // Both slog and %q escape what they quote, and slog may quote what %q has.
		string(inJSON[1 : len(inJSON)-1]), url.QueryEscape(text), url.User(text).String(),
	}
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
