package conf

import (
	"bytes"
	"encoding/xml"
	"maps"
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
