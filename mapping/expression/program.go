// Package expression runs expr-lang expressions over a message, with exact numbers.
//
// expr parses the text, and its machine runs conditionals, variables and predicates. Its operators
// compute in float64 and wrapping integers, so each is replaced by a call into this package before
// the tree is compiled, as is every read of the message.
package expression

import (
	"errors"
	"fmt"
	"strings"

	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"

	"cqlflow/codec"
	"cqlflow/codec/cql"
)

const (
	maxLength = 16 << 10 // bytes of an expression's text
	maxNodes  = 2000
	// maxSteps bounds one evaluation. A step is an item visited, or bytesPerStep of text or digits.
	maxSteps     = 4_000_000
	bytesPerStep = 8
)

// A Reference names a part of the message.
type Reference struct {
	Root string // key, value, header or meta
	Path string // names joined by dots; empty for the whole
	// Members is set where the whole is used as an object, as in keys(value).
	Members bool
}

func (r Reference) String() string {
	if r.Path == "" {
		return r.Root
	}
	return r.Root + "." + r.Path
}

// A Lookup returns a part of the current message. The result is valid for that message.
type Lookup func() (*codec.Value, error)

// Unknown is what a Lookup returns for a field of a tombstone. Its kind is Absent.
var Unknown = &codec.Value{}

// Options says what an expression can see.
type Options struct {
	Formats *cql.Formats
	// Bind is called for each reference, and refuses one that means nothing.
	Bind func(Reference) (Lookup, error)
	// Condition makes the expression a test, in which a missing field is nil.
	Condition bool
	// Columns makes the expression one over a row: each name, or $env['name'], is the Root of a
	// Reference that has no Path.
	Columns bool
}

// A SyntaxError is a fault in the text of an expression.
type SyntaxError struct {
	Offset  int // in bytes
	Message string
}

func (e *SyntaxError) Error() string { return e.Message }

// A MissingError reports a field that the message lacks, read without ?? or ?. to guard it.
type MissingError struct {
	Name    string
	Unknown bool // it is a field of a tombstone
}

func (e *MissingError) Error() string { return e.Name + " is missing" }

// A Program is a compiled expression. It is not safe for concurrent use.
type Program struct {
	code    *vm.Program
	machine vm.VM
	formats *cql.Formats
	result  codec.Value

	steps      int
	sawMissing bool
	sawUnknown bool // since the last clause ended
	lenient    bool
}

// Compile checks and compiles text. Its error is a *SyntaxError.
func Compile(text string, o Options) (*Program, error) {
	if len(text) > maxLength {
		return nil, &SyntaxError{Message: fmt.Sprintf("the expression is longer than %d bytes", maxLength)}
	}
	config := conf.CreateNew()
	config.MaxNodes, config.Optimize = maxNodes, false
	tree, err := parser.ParseWithConfig(text, config)
	if err != nil {
		return nil, parseError(text, err)
	}
	p := &Program{formats: o.Formats}
	r := rewriter{program: p, options: o, config: config, text: text, guarded: o.Condition}
	if o.Condition {
		tree.Node = r.clauses(tree.Node)
	} else {
		tree.Node = r.rewrite(tree.Node)
	}
	if r.err != nil {
		return nil, r.err
	}
	if p.code, err = compiler.Compile(tree, config); err != nil {
		message, _, _ := strings.Cut(err.Error(), "\n") // a stack trace follows
		return nil, &SyntaxError{Message: message}
	}
	return p, nil
}

func parseError(text string, err error) *SyntaxError {
	var located *file.Error
	if !errors.As(err, &located) {
		return &SyntaxError{Message: err.Error()}
	}
	e := &SyntaxError{Offset: byteOffset(text, located.From), Message: located.Message}
	switch {
	case e.Message == "unexpected token EOF":
		e.Offset, e.Message = len(strings.TrimRight(text, " \t\r\n")), "the expression ends too soon"
	case e.Message == `unexpected token Operator("=")`:
		e.Message = `unexpected "="; compare with "=="`
	case strings.HasPrefix(e.Message, "invalid integer literal") && strings.HasSuffix(e.Message, "out of range"):
		e.Message = `an integer literal must fit 64 bits; add ".0" to a larger one`
	case strings.HasPrefix(e.Message, "invalid float literal") && strings.HasSuffix(e.Message, "out of range"):
		e.Message = fmt.Sprintf("a literal must be under 1e308; write a larger one as float('1e400'), with an exponent of at most %d", codec.MaxDigits)
	case strings.HasSuffix(e.Message, "exceeds maximum allowed nodes"):
		e.Message = fmt.Sprintf("the expression has more than %d parts", maxNodes)
	}
	return e
}

// byteOffset converts one of expr's positions, which count runes.
func byteOffset(text string, runes int) int {
	for offset := range text {
		if runes == 0 {
			return offset
		}
		runes--
	}
	return len(text)
}

// Value evaluates the expression. The result is valid until the next call.
func (p *Program) Value() (*codec.Value, error) {
	out, err := p.run(false)
	if err != nil {
		return nil, err
	}
	p.result, err = p.toValue(out, 0)
	return &p.result, err
}

// SawMissing reports whether the last evaluation took a missing field for nil.
func (p *Program) SawMissing() bool { return p.sawMissing }

// Test evaluates a condition.
func (p *Program) Test() (bool, error) {
	out, err := p.run(false)
	return out == true, err
}

// Possible is Test, except that a clause of the outermost && holds if it reads an Unknown.
func (p *Program) Possible() (bool, error) {
	out, err := p.run(true)
	return out == true, err
}

func (p *Program) run(lenient bool) (any, error) {
	p.steps, p.sawMissing, p.sawUnknown, p.lenient = 0, false, false, lenient
	out, err := p.machine.Run(p.code, nil)
	if err == nil {
		return out, nil
	}
	// The machine adds a drawing of the source over several lines.
	var located *file.Error
	if !errors.As(err, &located) {
		return nil, err
	}
	if located.Prev != nil {
		return nil, located.Prev
	}
	return nil, errors.New(located.Message)
}

var errTooCostly = fmt.Errorf("the expression takes more than %d steps on this message", maxSteps)

func (p *Program) spend(steps int) error {
	if p.steps += steps; p.steps > maxSteps {
		return errTooCostly
	}
	return nil
}

// missing is the outcome of reading what is not there.
func (p *Program) missing(e *MissingError, guarded bool) error {
	if !guarded {
		return e
	}
	p.sawMissing = true
	p.sawUnknown = p.sawUnknown || e.Unknown
	return nil
}
