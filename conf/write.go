package conf

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// Marshal returns values as the content of a file such as core-site.xml.
func Marshal(values map[string]string) []byte {
	text := bytes.NewBufferString("<configuration>\n")
	for _, key := range slices.Sorted(maps.Keys(values)) {
		text.WriteString("  <property><name>")
		xml.Escape(text, []byte(key))
		text.WriteString("</name><value>")
		xml.Escape(text, []byte(values[key]))
		text.WriteString("</value></property>\n")
	}
	text.WriteString("</configuration>\n")
	return text.Bytes()
}

// exactFile has a line for each setting: its key and its value, quoted as in Go.
const exactFile = "millrace-exact-settings"

// WriteExact makes dir a configuration directory from which [Load] gives just these values.
// XML cannot, as it has no control characters and an empty value there means the default.
func WriteExact(dir string, values map[string]string) error {
	var text []byte
	for key, value := range values {
		text = fmt.Appendf(text, "%q %q\n", key, value)
	}
	return os.WriteFile(filepath.Join(dir, exactFile), text, 0o600)
}
