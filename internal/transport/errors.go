package transport

import (
	"context"
	"errors"
	"io/fs"
	"slices"
)

// A Code is a sentinel error that [errors.Is] still finds after a handler has returned it,
// wrapped or not. Its text is its identity on the wire, so it must not change.
//
//	const ErrSafeMode = transport.Code("the namenode is in safe mode")
type Code string

func (c Code) Error() string { return string(c) }

// Errors of the transport itself.
const (
	ErrWrongSecret   = Code("the peer has a different cluster secret")
	ErrIncompatible  = Code("incompatible protocol")
	ErrUnknownMethod = Code("unknown request")
	ErrTooLarge      = Code("message too large")
	// ErrLost is a stream that ended without its end mark.
	ErrLost = Code("connection lost")
	// ErrClosed is the use of a stream or client that this side has closed, or a write
	// to a stream whose handler has returned nil.
	ErrClosed = Code("stream closed")
)

// standardErrors cross the wire under these names.
var standardErrors = map[string]error{
	"not-exist":  fs.ErrNotExist,
	"exist":      fs.ErrExist,
	"permission": fs.ErrPermission,
	"invalid":    fs.ErrInvalid,
	"canceled":   context.Canceled,
	"deadline":   context.DeadlineExceeded,
}

// A RemoteError is an error that the peer's handler returned.
type RemoteError struct {
	Message  string
	Code     Code
	Standard []string
}

func (e *RemoteError) Error() string { return e.Message }

// Unwrap returns the sentinels that the handler's error matched.
func (e *RemoteError) Unwrap() []error {
	var sentinels []error
	if e.Code != "" {
		sentinels = append(sentinels, e.Code)
	}
	for _, name := range e.Standard {
		if sentinel, known := standardErrors[name]; known {
			sentinels = append(sentinels, sentinel)
		}
	}
	return sentinels
}

func toRemote(err error) *RemoteError {
	const maxText = maxFrameSize / 2 // An error travels in one frame.
	text := err.Error()
	remote := &RemoteError{Message: text[:min(len(text), maxText)]}
	errors.As(err, &remote.Code)
	for name, sentinel := range standardErrors {
		if errors.Is(err, sentinel) {
			remote.Standard = append(remote.Standard, name)
		}
	}
	slices.Sort(remote.Standard)
	return remote
}
