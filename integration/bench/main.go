// Command bench measures cqlflow beside its peers, on the same servers and backlogs. Run it from the repository's root,
// on Linux, with `make bench`. docs/performance.md describes the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"
)

// A section is one table of results. It can be run by itself.
type section struct {
	name, title string
	// onCluster puts it last, as the three nodes replace the single one.
	onCluster bool
	run       func(ctx context.Context, l *lab, r *result) error
}

var sections []section

// register is called by the init function of the file that holds the sections.
func register(more ...section) { sections = append(sections, more...) }

// inOrder returns the sections in the order of running and of printing.
func inOrder() []section {
	first := slices.DeleteFunc(slices.Clone(sections), func(s section) bool { return s.onCluster })
	last := slices.DeleteFunc(slices.Clone(sections), func(s section) bool { return !s.onCluster })
	return slices.Concat(first, last)
}

type options struct {
	only, contenders *regexp.Regexp
	records, repeats int
	timeout          time.Duration
	out              string
	profile          bool
}

func main() {
	if len(os.Args) > 1 && children[os.Args[1]] != nil {
		exitOn(children[os.Args[1]](os.Args[2:]))
		return
	}
	o := options{only: regexp.MustCompile(""), contenders: regexp.MustCompile("")}
	flag.TextVar(o.only, "only", o.only, "run the sections whose names match this `regexp`")
	flag.TextVar(o.contenders, "contenders", o.contenders, "run the rows whose \"workload/contender\" matches this `regexp`")
	flag.IntVar(&o.records, "records", 200_000, "records in a backlog; the lesser sections take a share of it")
	flag.IntVar(&o.repeats, "repeats", 3, "measurements of each contender")
	flag.DurationVar(&o.timeout, "timeout", 20*time.Minute, "give a section up after this long")
	flag.StringVar(&o.out, "out", "dist/bench", "`directory` for results.json, results.md, performance.svg and logs")
	flag.BoolVar(&o.profile, "profile", false, "build cqlflow with a profiler, and save a CPU and a heap profile of each backlog that it drains")
	list := flag.Bool("list", false, "list the sections")
	render := flag.Bool("render", false, "measure nothing: write the tables and the plot from results.json")
	flag.Parse()
	if flag.NArg() > 0 || o.records < 1000 || o.repeats < 1 {
		fmt.Fprintln(os.Stderr, "bench takes only flags, at least 1000 -records and at least 1 of -repeats")
		os.Exit(2)
	}
	switch {
	case *list:
		for _, s := range inOrder() {
			fmt.Printf("%-18s %s\n", s.name, s.title)
		}
	case *render:
		exitOn(save(o.out))
	default:
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		err := runAll(ctx, o)
		stop()
		exitOn(err)
	}
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func runAll(ctx context.Context, o options) error {
	chosen := slices.DeleteFunc(inOrder(), func(s section) bool { return !o.only.MatchString(s.name) })
	if len(chosen) == 0 {
		return fmt.Errorf("no section matches %q; -list shows them", o.only)
	}
	l, err := newLab(ctx, o)
	if err != nil {
		return err
	}
	defer l.close()
	var failures []error
	for _, s := range chosen {
		r := runSection(ctx, l, s)
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		fmt.Println(r.markdown())
		if r.failed() {
			failures = append(failures, fmt.Errorf("%s failed; the logs are in %s", s.name, filepath.Join(o.out, "logs")))
		}
		failures = append(failures, save(o.out, r))
	}
	return errors.Join(failures...)
}

func runSection(ctx context.Context, l *lab, s section) *result {
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	defer l.endSection()
	progress("%s: %s", s.name, s.title)
	l.section = s.name
	r := &result{Name: s.name, Title: s.title, Began: time.Now().UTC().Truncate(time.Second), Records: l.records}
	if err := guarded(func() error { return s.run(ctx, l, r) }); err != nil {
		progress("%s failed: %v", s.name, err)
		r.Failure = firstLine(err)
	}
	r.Seconds = int(time.Since(r.Began).Seconds())
	return r
}

func progress(format string, args ...any) {
	fmt.Fprintln(os.Stderr, time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}
