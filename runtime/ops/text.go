package ops

import (
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
)

const (
	shownErrors = 5
	// clearScreen is the only escape sequence that is ever written, and only to a terminal.
	clearScreen = "\x1b[H\x1b[2J"
)

// Printable escapes the characters by which a message could steer a terminal or fake a line.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			out.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Watch prints the status of the process at address every second until ctx ends, and waits for one
// that is away. On a terminal each takes the place of the last.
func Watch(ctx context.Context, address string, out io.Writer, terminal bool, format func(Status) string) error {
	for ticks := time.Tick(sampleInterval); ; {
		status, err := Fetch(ctx, address)
		text := format(status)
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil:
			text = Printable(err.Error()) + "\n"
		}
		if terminal {
			text = clearScreen + text
		}
		if _, err := io.WriteString(out, text); err != nil {
			return err
		}
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
}

// Text lays the status out for a terminal.
func (s Status) Text() string {
	var b strings.Builder
	fmt.Fprintf(&b, "cqlflow %s on %s, up %s\n", Printable(s.Version), Printable(s.Host), span(s.Time.Sub(s.Started).Seconds()))
	for _, p := range s.Pipelines {
		b.WriteString("\n")
		p.write(&b, s.Time)
	}
	return b.String()
}

// condition follows the pipeline's name in a sentence.
func (p *Pipeline) condition() string {
	text := "is " + string(p.State)
	if p.State == Failed {
		text = "has failed"
	}
	if p.Reason != "" {
		text += ": " + p.Reason
	}
	return text
}

func (p *Pipeline) write(b *strings.Builder, now time.Time) {
	line := func(format string, args ...any) { b.WriteString(Printable(fmt.Sprintf(format, args...)) + "\n") }
	line("%s, a %s on %s, %s", p.Name, p.Kind, p.Broker, p.condition())
	backlog := ""
	if p.Backlog != nil {
		var total int64
		for _, count := range p.Backlog {
			total += count
		}
		backlog = fmt.Sprintf("   backlog %d", total)
	}
	line("  rate %.1f/s   lag %s%s   failed %d   retries %d   restarts %d", p.Rate, span(p.LagSeconds), backlog, p.Failed, p.Retries, p.Restarts)
	p.writeRoutes(b)
	if c := p.CDCRaw; c != nil {
		line("  cdc_raw: %s", c.Describe())
	}
	if m := p.Merge; m != nil {
		line("  readers: %d of %d alive", m.ReadersAlive, m.ReadersExpected)
		for _, r := range m.Readers {
			if !r.Alive {
				line("    %s was last heard %s ago", r.Name, span(now.Sub(r.Heard).Seconds()))
			}
		}
		line("  duplicates dropped: %d", m.Duplicates)
	}
	for _, f := range p.Backfill {
		line("  backfill of %s: %s, %d%%, %d rows", f.Table, f.State, int(f.Progress*100), f.Rows)
	}
	if len(p.Errors) > 0 {
		line("  recent errors and warnings:")
	}
	for _, e := range p.Errors[:min(len(p.Errors), shownErrors)] {
		text := e.Message
		if e.Detail != "" {
			text += " (" + e.Detail + ")"
		}
		if e.Count > 1 {
			text += fmt.Sprintf(" [%d times]", e.Count)
		}
		line("    %s ago: %s", span(now.Sub(e.Time).Round(time.Second).Seconds()), text)
	}
}

func (p *Pipeline) writeRoutes(b *strings.Builder) {
	if len(p.Routes) == 0 {
		return
	}
	table := tabwriter.NewWriter(b, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "  ROUTE\tRATE\tRECORDS\tFAILED\tDEAD LETTERS")
	for _, r := range p.Routes {
		from, to := r.Topic, r.Table
		if to == "" {
			to = "(no table)"
		}
		if p.Kind == "source" {
			from, to = to, from
		}
		fmt.Fprintf(table, "  %s\t%.1f/s\t%d\t%d\t%d\n", Printable(from+" -> "+to), r.Rate, r.Records, r.Failed, r.DeadLettered)
	}
	_ = table.Flush() // a Builder takes everything
}

// Describe says how full the directory is, and how long it has left.
func (c *CDCRaw) Describe() string {
	if c.LimitBytes == 0 {
		return fmt.Sprintf("%d MiB used", c.UsedBytes>>20)
	}
	text := fmt.Sprintf("%d of %d MiB used (%d%%)", c.UsedBytes>>20, c.LimitBytes>>20, int(c.Share()*100))
	if c.SecondsLeft > 0 {
		text += ", full in " + span(c.SecondsLeft)
	}
	return text
}

func span(seconds float64) string {
	d := time.Duration(seconds * float64(time.Second))
	if d < 10*time.Second {
		return d.Round(time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}
