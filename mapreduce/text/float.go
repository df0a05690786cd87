package text

import (
	"strconv"

	"github.com/millrace-project/millrace/internal/fields"
)

// ParseFloat is [strconv.ParseFloat] for 64 bits. It is faster on plain decimals of up to 15 digits.
func ParseFloat(s string) (float64, error) {
	if f, ok := fields.ShortDecimal(s, '.'); ok {
		return f, nil
	}
	return strconv.ParseFloat(s, 64)
}
