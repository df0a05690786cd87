package codec

import (
	"errors"
	"fmt"
	"io"
	"reflect"
)

// A carriedError stands for the result of errors.New or fmt.Errorf once it has been encoded.
// Those are told apart by address, so a plain copy would match no sentinel. It matches by text.
type carriedError struct {
	text  string
	cause error
}

func (e *carriedError) Error() string { return e.text }
func (e *carriedError) Unwrap() error { return e.cause }

func (e *carriedError) Is(target error) bool {
	t := reflect.TypeOf(target)
	return (knownByAddress(t) || t == reflect.TypeOf(e)) && target.Error() == e.text
}

var plainError, wrappingError = reflect.TypeOf(io.EOF), reflect.TypeOf(fmt.Errorf("%w", io.EOF))

func knownByAddress(t reflect.Type) bool { return t == plainError || t == wrappingError }

// carried returns what is encoded for the content of an interface.
func carried(v reflect.Value) reflect.Value {
	if !knownByAddress(v.Type()) {
		return v
	}
	err := v.Interface().(error)
	return reflect.ValueOf(&carriedError{err.Error(), errors.Unwrap(err)})
}

// isError reports a value that a copy must share, since errors are compared by address.
func isError(v reflect.Value) bool {
	_, ok := v.Interface().(error)
	return ok
}
