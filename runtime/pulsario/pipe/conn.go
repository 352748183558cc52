package pipe

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
)

// ErrClosed says that the JVM has gone.
var ErrClosed = errors.New("the Pulsar IO instance closed the pipe")

// A Failure is the exception that a call ended with.
type Failure struct {
	Local   bool   // it arose in the shim, before the broker was asked
	Class   string // without its package
	Message string
}

func (f *Failure) Error() string { return f.Class + ": " + f.Message }

// A Conn is the pipe. It is safe for concurrent use.
type Conn struct {
	in *bufio.Reader

	writing sync.Mutex
	out     io.Writer

	mu     sync.Mutex
	last   uint32
	calls  map[uint32]func(*Reader, error)
	broken error
}

// Accept reads the shim's greeting, and returns its body.
func Accept(in io.Reader, out io.Writer) (*Conn, *Reader, error) {
	c := &Conn{in: bufio.NewReaderSize(in, 64<<10), out: out, calls: map[uint32]func(*Reader, error){}}
	hello, err := readFrame(c.in)
	switch {
	case err != nil || hello.Kind != Hello:
		return nil, nil, errors.New("standard input is not the Java shim of cqlflow.nar, which alone runs this command")
	case hello.Number != Version:
		return nil, nil, fmt.Errorf("the Java shim speaks version %d of the pipe, and this binary version %d; rebuild the archive with `make nar`",
			hello.Number, Version)
	}
	return c, &hello.Body, nil
}

// Serve reads frames until the pipe breaks or handle fails, and then fails every call. It passes on
// answers and the other frames in the order that they were sent, so nothing that it calls may block.
func (c *Conn) Serve(handle func(*Frame) error) error {
	err := c.serve(handle)
	c.mu.Lock()
	waiting := c.calls
	c.calls, c.broken = nil, err
	c.mu.Unlock()
	for _, done := range waiting {
		done(nil, err)
	}
	return err
}

func (c *Conn) serve(handle func(*Frame) error) error {
	for {
		f, err := readFrame(c.in)
		switch {
		case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
			return ErrClosed
		case err != nil:
			return fmt.Errorf("reading from the Java shim: %w", err)
		case f.Kind == answer:
			c.finish(f.Number, &f.Body, nil)
		case f.Kind == failure:
			c.finish(f.Number, nil, &Failure{Local: f.Body.Flag(), Class: f.Body.Text(), Message: f.Body.Text()})
		default:
			if err := errors.Join(handle(f), f.Body.Err()); err != nil {
				return fmt.Errorf("a frame of kind %d from the Java shim: %w", f.Kind, err)
			}
		}
	}
}

func (c *Conn) finish(call uint32, body *Reader, err error) {
	c.mu.Lock()
	done := c.calls[call]
	delete(c.calls, call)
	c.mu.Unlock()
	if done != nil {
		done(body, err)
	}
}

// Tell sends a frame that has no answer. Should the pipe be broken, Serve says so.
func (c *Conn) Tell(kind Kind, body Body) { _ = c.write(kind, 0, body) }

// Start makes a call. It calls done once, and done must not block.
func (c *Conn) Start(kind Kind, body Body, done func(*Reader, error)) {
	c.mu.Lock()
	c.last = max(c.last+1, 1)
	call, broken := c.last, c.broken
	if broken == nil {
		c.calls[call] = done
	}
	c.mu.Unlock()
	if broken != nil {
		done(nil, broken)
	} else if err := c.write(kind, call, body); err != nil {
		c.finish(call, nil, err)
	}
}

// Call makes a call and waits for it. read takes the answer apart, unless it is nil.
func (c *Conn) Call(ctx context.Context, kind Kind, body Body, read func(*Reader)) error {
	var answer *Reader
	result := make(chan error, 1)
	c.Start(kind, body, func(r *Reader, err error) {
		answer = r
		result <- err
	})
	select {
	case err := <-result:
		if err != nil || read == nil {
			return err
		}
		read(answer)
		return answer.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Conn) write(kind Kind, call uint32, body Body) error {
	if len(body) > maxBodyBytes {
		return fmt.Errorf("%d bytes are over the pipe's limit of %d MiB", len(body), maxBodyBytes>>20)
	}
	frame := append(make(Body, 0, headerBytes+len(body)).Int32(int32(len(body))), byte(kind)).Int32(int32(call))
	c.writing.Lock()
	defer c.writing.Unlock()
	if _, err := c.out.Write(append(frame, body...)); err != nil {
		return fmt.Errorf("%w: %w", ErrClosed, err)
	}
	return nil
}
