// Package csv reads and writes comma-separated values as structs.
//
//	type Sale struct {
//		Item  string
//		Cents int64      `csv:"price"`
//		Paid  *time.Time `csv:",optional"`
//	}
//
//	in := csv.Read[Sale]("sales/")
//	_, err := job.Save(d, dest, csv.Write)
//
// # Columns
//
// A field reads the column that has its name or tag, ignoring case, spaces and underscores.
// Other columns are passed over. A field with no column takes its value from a KEY=VALUE
// directory above the file, and is otherwise an error unless it is tagged optional. Fields
// may be strings, numbers, bools, times, durations, types with UnmarshalText, and pointers
// to those, which are nil for an empty cell.
//
// # Files
//
// The header is the first row that names the fields. Rows above it and empty rows are passed
// over, and it shows whether the separator is a comma, a semicolon, a tab or a bar. Quoted
// fields may hold line ends, and large files are still shared among tasks.
package csv

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/text/encoding/charmap"

	"github.com/millrace-project/millrace/internal/fields"
)

const tagKey = "csv"

// Options adjust reading and writing. The zero value suits most files.
type Options struct {
	// Separator is one ASCII character. By default it is found from the header, and written as a comma.
	Separator byte
	// NoHeader says that files have no header: the columns are the struct's fields, in order.
	NoHeader bool
	// Backslash says that \" and \\ stand for " and \ in quoted fields, as Spark writes them.
	Backslash bool
	// NoQuotes reads quotation marks like any other character.
	NoQuotes bool
	// Null is a cell that means no value, such as NULL or \N, besides an empty one. In
	// quotes, either is a value to a field that holds a string or bytes.
	Null string

	// The rest apply only to reading.

	// Comment starts lines that are passed over.
	Comment string
	// Encoding names a one-byte encoding, such as windows-1252. By default files are UTF-8,
	// or what their byte order mark says.
	Encoding string
	// TimeLayout is how times are written, in the notation of package time. The default is ISO 8601.
	TimeLayout string
	// DecimalComma reads 1,5 as one and a half.
	DecimalComma bool
	// SkipBad counts the records that cannot be parsed in format.BadRecords, instead of failing the job.
	SkipBad bool
	// Unsplit gives each file to one task. It is needed only if a quoted field that holds line
	// ends can be over 1 MiB long.
	Unsplit bool
}

func (o Options) check() error {
	if o.Separator >= 0x80 || strings.IndexByte("\"\r\n", o.Separator) >= 0 {
		return fmt.Errorf("%q cannot separate the fields of a CSV file", o.Separator)
	}
	if o.NoQuotes && o.Backslash {
		return errors.New("the CSV options NoQuotes and Backslash exclude each other")
	}
	_, err := o.charmap()
	return err
}

// charmap returns nil for UTF-8.
func (o Options) charmap() (*charmap.Charmap, error) {
	name := strings.NewReplacer("latin1", "iso88591", "cp125", "windows125").Replace(fields.Fold(o.Encoding))
	if name == "" || name == "utf8" {
		return nil, nil
	}
	for _, e := range charmap.All {
		if m, ok := e.(*charmap.Charmap); ok && fields.Fold(m.String()) == name {
			return m, nil
		}
	}
	return nil, fmt.Errorf("unknown CSV encoding %q: use a one-byte encoding such as windows-1252 or iso-8859-2", o.Encoding)
}
