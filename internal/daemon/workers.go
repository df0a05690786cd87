package daemon

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadWorkers returns the hosts in a configuration directory's workers file, which Hadoop 2
// calls slaves. Without either, the only worker is 127.0.0.1.
func ReadWorkers(confDir string) ([]string, error) {
	for _, name := range []string{"workers", "slaves"} {
		path := filepath.Join(confDir, name)
		data, err := os.ReadFile(path)
		if confDir == "" || errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		return parseWorkers(path, data)
	}
	return []string{"127.0.0.1"}, nil
}

// HostLines returns the lines of a file of hosts, however it was saved, without their comments.
func HostLines(data []byte) ([]string, error) {
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(data))
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
	for i, line := range lines {
		lines[i], _, _ = strings.Cut(line, "#")
	}
	return lines, err
}

func parseWorkers(path string, data []byte) ([]string, error) {
	lines, err := HostLines(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var hosts []string
	for i, host := range lines {
		if host = strings.ToLower(strings.TrimSpace(host)); host == "" || slices.Contains(hosts, host) {
			continue
		}
		if err := CheckHost(host); err != nil {
			return nil, fmt.Errorf("%s:%d: %w; write one host a line, without user or port", path, i+1, err)
		}
		hosts = append(hosts, host)
	}
	if len(hosts) == 0 {
		return nil, fmt.Errorf("%s lists no host: add one a line, or 127.0.0.1 for this machine", path)
	}
	return hosts, nil
}
