package text

import "strconv"

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// ParseFloat is [strconv.ParseFloat] for 64 bits. It is faster on plain decimals of up to 15 digits.
func ParseFloat(s string) (float64, error) {
	digits, sign := s, 1.0
	if s != "" && s[0] == '-' {
		digits, sign = s[1:], -1
	}
	if len(digits) == 0 || len(digits) >= len(powersOfTen) || digits == "." {
		return strconv.ParseFloat(s, 64)
	}
	var n int64
	point := len(digits)
	for i := range len(digits) {
		if digit := digits[i] - '0'; digit <= 9 {
			n = 10*n + int64(digit)
		} else if digits[i] == '.' && point == len(digits) {
			point = i
		} else {
			return strconv.ParseFloat(s, 64)
		}
	}
	// Both numbers are exact, so their quotient is correctly rounded.
	return sign * float64(n) / powersOfTen[max(len(digits)-point-1, 0)], nil
}
