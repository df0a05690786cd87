package conf

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/net/html/charset"
)

// Dir returns the configuration directory: $MILLRACE_CONF_DIR, else $HADOOP_CONF_DIR, else "".
func Dir() string {
	return cmp.Or(os.Getenv("MILLRACE_CONF_DIR"), os.Getenv("HADOOP_CONF_DIR"))
}

// Load reads whichever of core-site.xml, hdfs-site.xml and mapred-site.xml are in dir, and
// what [WriteExact] has put there. An empty dir gives the defaults.
func Load(dir string) (*Conf, error) {
	values := map[string]string{}
	if dir == "" {
		return New(values)
	}
	if _, err := os.Stat(dir); err != nil {
		return nil, fmt.Errorf("configuration directory: %w", err)
	}
	for _, name := range []string{"core-site.xml", "hdfs-site.xml", "mapred-site.xml"} {
		path := filepath.Join(dir, name)
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := readFile(path, values, 0); err != nil {
			return nil, err
		}
	}
	if err := readExact(filepath.Join(dir, exactFile), values); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return New(values)
}

func readExact(path string, values map[string]string) error {
	text, err := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		var key, value string
		if _, err := fmt.Sscanf(line, "%q %q", &key, &value); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		values[key] = value
	}
	return err
}

// An element is a <property>, an <xi:include> or a <configuration> that holds more of them.
type element struct {
	XMLName  xml.Name
	Href     string    `xml:"href,attr"`
	Name     string    `xml:"name"`
	Value    string    `xml:"value"`
	Children []element `xml:",any"`
}

func readFile(path string, values map[string]string, depth int) error {
	if depth > 16 {
		return fmt.Errorf("%s includes itself", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	decoder := xml.NewDecoder(f)
	decoder.CharsetReader = charset.NewReaderLabel
	var root element
	if err := decoder.Decode(&root); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return root.collect(path, values, depth)
}

func (e element) collect(path string, values map[string]string, depth int) error {
	switch e.XMLName.Local {
	case "property":
		name := strings.TrimSpace(e.Name)
		if name == "" {
			return fmt.Errorf("%s: a <property> has no <name>", path)
		}
		// As in Hadoop, an empty value leaves the default in force.
		if e.Value == "" {
			delete(values, CurrentName(name))
		} else {
			values[CurrentName(name)] = e.Value
		}
	case "include":
		if !filepath.IsAbs(e.Href) {
			e.Href = filepath.Join(filepath.Dir(path), e.Href)
		}
		return readFile(e.Href, values, depth+1)
	case "configuration":
		for _, child := range e.Children {
			if err := child.collect(path, values, depth); err != nil {
				return err
			}
		}
	default:
		return fmt.Errorf("%s: unexpected element <%s>", path, e.XMLName.Local)
	}
	return nil
}
