package functions

import "errors"

type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// Final marks a failure that starting again would only repeat, or would make worse.
func Final(err error) error {
	if err == nil {
		return nil
	}
	return finalError{err}
}

// IsFinal reports whether err holds a failure that was marked by Final.
func IsFinal(err error) bool {
	_, final := errors.AsType[finalError](err)
	return final
}
