package primitive

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"cqlflow/codec"
)

// Faults that any binary format can have.
var (
	ErrTruncated = errors.New("the payload ends too soon: it is cut short, or was written with another schema")
	ErrNotUTF8   = errors.New("the text is not valid UTF-8")
	ErrTooDeep   = fmt.Errorf("values are nested more than %d deep", codec.MaxDepth)
	ErrTooMany   = fmt.Errorf("the payload holds more than %d values", codec.MaxItems)
)

// NoFields is the error for selecting a field of a payload that is something else than a record.
func NoFields(what string) error {
	return fmt.Errorf("the payload is %s, which has no fields; map it whole", what)
}

// A fieldError says where in a payload its cause lies.
type fieldError struct {
	path  string // steps such as .name and [2]
	cause error
}

func (e *fieldError) Error() string {
	const longest = 80
	path := strings.TrimPrefix(e.path, ".")
	if len(path) > longest {
		path = strings.ToValidUTF8(path[:longest], "") + "..."
	}
	return "field " + path + ": " + e.cause.Error()
}

func (e *fieldError) Unwrap() error { return e.cause }

// InField locates err inside a field of a record.
func InField(name []byte, err error) error { return within("."+string(name), err) }

// InItem locates err inside an item of an array.
func InItem(index int, err error) error { return within("["+strconv.Itoa(index)+"]", err) }

// InEntry locates err inside the value that a map has for key.
func InEntry(key []byte, err error) error { return within(fmt.Sprintf("[%.40q]", key), err) }

func within(step string, err error) error {
	var inner *fieldError
	if errors.As(err, &inner) {
		return &fieldError{step + inner.path, inner.cause}
	}
	return &fieldError{step, err}
}
