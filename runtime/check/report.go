// Package check holds what `cqlflow check` and `cqlflow init` print, and the judgements that need no server.
package check

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"cqlflow/runtime/config"
)

// A Report is all that a check of one file found. Its text is safe to print.
type Report struct {
	File     string    `json:"file"`
	Kind     string    `json:"kind,omitempty"` // "sink" or "source"
	Problems []Problem `json:"problems"`
	Servers  []Server  `json:"servers,omitempty"`
	Routes   []Route   `json:"routes,omitempty"`
	Topics   []Topic   `json:"topics,omitempty"`
	Samples  *Samples  `json:"samples,omitempty"`
}

// A Problem is a fault or a warning, with its place.
type Problem struct {
	Severity Severity `json:"severity"`
	File     string   `json:"file"`
	Line     int      `json:"line,omitempty"`
	Key      string   `json:"key,omitempty"`
	Message  string   `json:"message"`
}

// Severity says what a problem means for a run.
type Severity string

// The severities.
const (
	Warning Severity = "warning"
	Error   Severity = "error"   // in the file or the set-up
	Failure Severity = "failure" // a server did not answer, or a sampled message cannot be written
)

// A Server is one that the file names.
type Server struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	Status  string `json:"status"`
}

// A Route leads from a topic to a table, or back.
type Route struct {
	Topic      string   `json:"topic"`
	Table      string   `json:"table"`
	How        string   `json:"how"`
	Statements []string `json:"statements,omitempty"`
}

// A Topic is one that would be read or written.
type Topic struct {
	Name   string `json:"name"`
	Use    string `json:"use"`
	Status string `json:"status"`
}

// Samples is what real messages would write.
type Samples struct {
	Passed int      `json:"passed"`
	Failed int      `json:"failed"`
	Lines  []string `json:"lines"`
}

// Count returns the number of problems of one severity.
func (r *Report) Count(severity Severity) (n int) {
	for _, p := range r.Problems {
		if p.Severity == severity {
			n++
		}
	}
	return n
}

// OK reports whether there is nothing worse than a warning.
func (r *Report) OK() bool { return r.Count(Warning) == len(r.Problems) }

// Summary counts the problems, as in "orders.yaml: 2 errors, 1 warning".
func (r *Report) Summary() string {
	var counts []string
	for _, severity := range []Severity{Error, Failure, Warning} {
		if n := r.Count(severity); n == 1 {
			counts = append(counts, "1 "+string(severity))
		} else if n > 1 {
			counts = append(counts, fmt.Sprintf("%d %ss", n, severity))
		}
	}
	if counts == nil {
		return r.File + ": no problems"
	}
	return r.File + ": " + strings.Join(counts, ", ")
}

// WriteJSON prints the report as one object.
func (r *Report) WriteJSON(out io.Writer) error {
	whole := struct {
		OK bool `json:"ok"`
		Report
	}{r.OK(), *r}
	whole.Problems = append([]Problem{}, r.Problems...)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(whole)
}

// WriteText prints the report with its problems last, where the eye falls.
func (r *Report) WriteText(out io.Writer) error {
	var text bytes.Buffer
	heading := func(title string, items int) {
		if items > 0 {
			fmt.Fprintln(&text, title)
		}
	}
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	heading("Servers", len(r.Servers))
	for _, s := range r.Servers {
		fmt.Fprintf(columns, "  %s\t%s\t%s\n", s.Name, s.Address, s.Status)
	}
	_ = columns.Flush() // into memory
	heading("Topics", len(r.Topics))
	for _, t := range r.Topics {
		fmt.Fprintf(columns, "  %s\t%s\t%s\n", t.Name, t.Use, t.Status)
	}
	_ = columns.Flush()
	heading("Routes", len(r.Routes))
	for _, route := range r.Routes {
		from, to := route.Topic, route.Table
		if r.Kind == "source" {
			from, to = to, from
		}
		fmt.Fprintf(&text, "  %s -> %s, %s\n", from, to, route.How)
		indent(&text, "    ", route.Statements)
	}
	if r.Samples != nil {
		heading("Samples", len(r.Samples.Lines))
		indent(&text, "  ", r.Samples.Lines)
	}
	if text.Len() > 0 {
		text.WriteByte('\n')
	}
	for _, p := range r.Problems {
		fmt.Fprintln(&text, config.Problem{File: p.File, Line: p.Line, Key: p.Key, Message: p.Message, Warning: p.Severity == Warning})
	}
	_, err := text.WriteTo(out)
	return err
}

func indent(text *bytes.Buffer, margin string, lines []string) {
	for _, line := range lines {
		fmt.Fprintln(text, margin+line)
	}
}
