package servers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	startTimeout = 10 * time.Minute
	stopTimeout  = 2 * time.Minute
	logName      = "server.log"
)

var (
	errNotOurs = errors.New("the harness did not start this server, or has closed it; use a Restartable or Private one")
	errExited  = errors.New("it exited (the servers need JDK 17, and Cassandra 4 needs JDK 11)")
)

// Options vary a server. The zero value gives one like the shared server.
type Options struct {
	// Config holds lines for the end of cassandra.yaml, server.properties or standalone.conf. A repeated key
	// overrides the harness's value.
	Config []string
	// Heap is the most Java heap to use, such as "512m". The default is "1g".
	Heap string
	// QuickStart trades peak speed for a faster start. Leave it off for a server that will be measured.
	QuickStart bool
	// PKI makes the server secure, as SecureCassandra, SecureKafka and SecurePulsar describe.
	PKI *PKI
	// Proxy stands before a broker that is not secure, on a listener of its own that advertises the proxy. A client
	// that starts at the proxy stays behind it, on Pulsar if it asks for ProxyListener. Others go past it.
	Proxy *Proxy
	// NoFunctionsWorker lets Pulsar start sooner.
	NoFunctionsWorker bool

	// Version is a Cassandra release, by default Cassandra50. One before 5.0 runs on the JDK 11 in $JAVA11_HOME.
	Version string
	// IP is the loopback address of a Cassandra node, by default 127.0.0.1.
	IP string
	// Seed is a running Cassandra node whose cluster to join. The new node needs an IP of its own, as it takes the
	// seed's port numbers. It streams no data, so form the cluster before writing.
	Seed *Cassandra
}

// A Server is the life cycle that Cassandra, Kafka and Pulsar have in common. It is safe for concurrent use.
type Server struct {
	// Dir holds the configuration, the data and server.log. It is empty for a server the harness did not start.
	Dir string

	name    string
	lib     string
	java    string // the program, if not the one on PATH
	options Options
	kind    kind

	mu       sync.Mutex
	sandbox  *sandbox
	logStart int // the log's length when the server was last started
}

// A kind is what differs between servers.
type kind interface {
	// prepare writes the configuration into Dir, before every start, and returns the arguments for java.
	prepare(ctx context.Context) ([]string, error)
	ready(ctx context.Context) bool
}

// create sets a new server up and starts it. After an error nothing is left of it.
func (s *Server) create(ctx context.Context, r release, k kind, o Options) (err error) {
	if err := requireTool("java"); err != nil {
		return err
	}
	s.name, s.kind, s.options = r.name, k, o
	if s.lib, err = r.jars(ctx); err != nil {
		return err
	}
	if s.sandbox, err = newSandbox(r.name); err != nil {
		return err
	}
	s.Dir = s.sandbox.dir
	if err := s.Start(ctx); err != nil {
		return errors.Join(err, s.Close())
	}
	return nil
}

// Start starts a stopped or killed server with the same data and ports, and waits until it serves clients. It does
// nothing to a running one. The context bounds the wait, not the server's life.
func (s *Server) Start(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sandbox == nil {
		return errNotOurs
	}
	if s.sandbox.running() {
		return nil
	}
	restart := s.Log() != ""
	err := s.launch(ctx)
	// A killed Pulsar leaves its bookie registered. Now and then the next start trips over that, and exits.
	for retries := 0; retries < 2 && restart && errors.Is(err, errExited); retries++ {
		err = s.launch(ctx)
	}
	if err != nil {
		return fmt.Errorf("starting %s: %w", s.name, errors.Join(err, s.sandbox.stop(syscall.SIGKILL, stopTimeout)))
	}
	return nil
}

func (s *Server) launch(ctx context.Context) error {
	// A server that crashed may have left children.
	if err := s.sandbox.stop(syscall.SIGKILL, stopTimeout); err != nil {
		return err
	}
	args, err := s.kind.prepare(ctx)
	if err != nil {
		return err
	}
	log, err := os.OpenFile(filepath.Join(s.Dir, logName), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	s.logStart = len(s.Log())
	if err := s.sandbox.start(slices.Concat(s.javaCommand(), args), log); err != nil {
		return err
	}
	if err := s.awaitReady(ctx); err != nil {
		return fmt.Errorf("%w\n%s", err, summarizeLog(s.Log()))
	}
	return nil
}

func (s *Server) javaCommand() []string {
	command := []string{cmp.Or(s.java, "java"), "-Xms256m", "-Xmx" + cmp.Or(s.options.Heap, "1g"),
		"-XX:+UseParallelGC",     // no concurrent threads to compete with the program under test
		"-XX:MetaspaceSize=256m", // no full collections while classes load
		"-XX:-UsePerfData",       // nothing left in the system's temporary directory after a kill
		"-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote",
		"-Djava.net.preferIPv4Stack=true", "-Djava.io.tmpdir=" + s.Dir, "-cp", classpath(s.lib)}
	if s.options.QuickStart {
		command = append(command, c1Only)
	}
	return command
}

func (s *Server) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for !s.kind.ready(ctx) {
		select {
		case <-s.sandbox.exited:
			return errExited
		case <-ctx.Done():
			return fmt.Errorf("not ready: %w", ctx.Err())
		case <-time.After(200 * time.Millisecond):
		}
	}
	return nil
}

// Stop shuts the server down cleanly, with SIGTERM, and waits until it has gone. Its data stays.
func (s *Server) Stop() error { return s.signal(syscall.SIGTERM) }

// Kill ends the server with SIGKILL, and waits until it has gone. Its data stays, but Cassandra may lose the writes
// it acknowledged last, as it syncs its commit log only periodically.
func (s *Server) Kill() error { return s.signal(syscall.SIGKILL) }

// Pause freezes the server with SIGSTOP. Its connections stay open, and nothing answers on them until Resume.
func (s *Server) Pause() error { return s.send(syscall.SIGSTOP) }

// Resume ends a Pause.
func (s *Server) Resume() error { return s.send(syscall.SIGCONT) }

func (s *Server) send(signal syscall.Signal) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sandbox == nil {
		return errNotOurs
	}
	if !s.sandbox.running() {
		return fmt.Errorf("%s is not running", s.name)
	}
	return syscall.Kill(-s.sandbox.group, signal)
}

func (s *Server) signal(signal syscall.Signal) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sandbox == nil {
		return errNotOurs
	}
	if err := s.sandbox.stop(signal, stopTimeout); err != nil {
		return fmt.Errorf("stopping %s: %w", s.name, err)
	}
	return nil
}

// Close kills the server and removes its data. It leaves alone a server that the harness did not start.
func (s *Server) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sandbox == nil {
		return nil
	}
	err := s.sandbox.close()
	s.sandbox = nil
	return err
}

// Log returns all that the server has printed, across restarts, or nothing if there is no log.
func (s *Server) Log() string {
	if s.Dir == "" {
		return ""
	}
	text, _ := os.ReadFile(filepath.Join(s.Dir, logName))
	return string(text)
}

// summarizeLog quotes a log's errors as well as its end, which may be all about shutting down.
func summarizeLog(log string) string {
	var failures strings.Builder
	for line := range strings.Lines(log) {
		if strings.Contains(line, " ERROR ") || strings.HasPrefix(line, "Caused by") {
			failures.WriteString(line)
		}
	}
	return "errors in its log:\n" + lastLines(failures.String()) + "\nits log ends:\n" + lastLines(log)
}

// loggedSinceStart is for a kind's ready method, which runs under the lock.
func (s *Server) loggedSinceStart(text string) bool {
	log := s.Log()
	return strings.Contains(log[min(s.logStart, len(log)):], text)
}

// configFile joins the harness's sections and the caller's lines.
func (s *Server) configFile(sections ...string) string {
	return strings.Join(slices.Concat(sections, s.options.Config), "\n") + "\n"
}
