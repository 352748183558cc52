package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// save puts results in results.json, in place of those of the same sections, and writes the tables and the plot of all.
func save(dir string, fresh ...*result) error {
	path := filepath.Join(dir, "results.json")
	var all []*result
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &all)
	}
	if err != nil && (len(fresh) == 0 || !errors.Is(err, fs.ErrNotExist)) {
		return fmt.Errorf("reading %s: %w", path, err)
	}
	for _, r := range fresh {
		all = append(slices.DeleteFunc(all, func(old *result) bool { return old.Name == r.Name }), r)
	}
	place := func(r *result) int {
		return slices.IndexFunc(inOrder(), func(s section) bool { return s.name == r.Name })
	}
	slices.SortStableFunc(all, func(a, b *result) int { return place(a) - place(b) })
	if text, err = json.MarshalIndent(all, "", " "); err != nil {
		return err
	}
	var tables []string
	for _, r := range all {
		tables = append(tables, r.markdown())
	}
	return errors.Join(
		os.WriteFile(path, text, 0o644),
		os.WriteFile(filepath.Join(dir, "performance.svg"), []byte(plot(all)), 0o644),
		os.WriteFile(filepath.Join(dir, "results.md"), []byte(strings.Join(tables, "\n")), 0o644))
}

// markdown is aligned, so that it reads well on a terminal too.
func (r *result) markdown() string {
	parts := []string{"### " + r.Title + "\n"}
	if len(r.Rows) > 0 {
		parts = append(parts, aligned(r.figures()))
	}
	if len(r.Targets) > 0 {
		parts = append(parts, aligned(r.verdicts()))
	}
	for _, note := range r.Notes {
		parts = append(parts, note+"\n")
	}
	if r.Failure != "" {
		parts = append(parts, "**Failed:** "+r.Failure+"\n")
	}
	return strings.Join(parts, "\n")
}

func (r *result) figures() [][]string {
	columns := slices.DeleteFunc(slices.Clone(metrics), func(m metric) bool {
		return !slices.ContainsFunc(r.Rows, func(row *row) bool { return len(row.Samples[m]) > 0 })
	})
	heading := []string{"Work", "Contender"}
	for _, m := range columns {
		heading = append(heading, string(m))
	}
	table := [][]string{append(heading, "cqlflow against it")}
	for _, row := range r.Rows {
		cells := []string{row.Workload, row.Contender}
		for _, m := range columns {
			cells = append(cells, row.cell(m))
		}
		table = append(table, append(cells, r.remark(row)))
	}
	if !slices.ContainsFunc(r.Rows, func(row *row) bool { return r.remark(row) != "" }) {
		for i := range table {
			table[i] = table[i][:len(table[i])-1]
		}
	}
	return table
}

func (r *row) cell(m metric) string {
	value, ok := r.summary(m)
	switch {
	case !ok:
		return ""
	case len(r.Samples[m]) == 1 || value == 0 || m == memory:
		return figure(value)
	}
	return fmt.Sprintf("%s ±%.0f%%", figure(value), 100*r.spread(m))
}

// remark gives cqlflow's ratios to a row, or why the row is empty.
func (r *result) remark(other *row) string {
	switch {
	case other.NotRun != "":
		return "not run: " + other.NotRun
	case other.Failure != "":
		return "**failed:** " + strings.ReplaceAll(other.Failure, "|", `\|`)
	case other.Contender == ours, other.Contender == hostedSink:
		return ""
	}
	var parts []string
	own := r.find(other.Workload, ours)
	if times, ok := own.ratio(other, rate); ok {
		parts = append(parts, fmt.Sprintf("%.2fx the rate", times))
	}
	if times, ok := own.ratio(other, cpuCost); ok && times >= 1 {
		parts = append(parts, fmt.Sprintf("%.1fx less CPU", times))
	} else if ok {
		parts = append(parts, fmt.Sprintf("%.1fx the CPU", 1/times))
	}
	return strings.Join(parts, ", ")
}

func (r *result) verdicts() [][]string {
	table := [][]string{{"Work", "Measure", "Target", "Measured", "Verdict"}}
	for _, t := range r.Targets {
		value, verdict := r.judge(t)
		wanted, got := fmt.Sprintf("at most %g", t.Limit), figure(value)
		if against := cmp.Or(t.Against, t.AgainstWorkload); against != "" {
			wanted, got = fmt.Sprintf("%gx as good as %s", t.Limit, against), fmt.Sprintf("%.2fx", value)
		}
		if verdict == unmeasured {
			got = ""
		}
		if r.find(t.Workload, cmp.Or(t.Of, ours)) != nil {
			table = append(table, []string{strings.TrimSuffix(t.Workload+", "+t.Of, ", "), string(t.Metric), wanted, got, verdict})
		}
	}
	return table
}

// figure keeps about three digits.
func figure(value float64) string {
	switch {
	case value == 0:
		return "0"
	case value < 10:
		return fmt.Sprintf("%.2f", value)
	case value < 100:
		return fmt.Sprintf("%.1f", value)
	case value >= 10_000:
		value = float64(int((value+50)/100) * 100)
	}
	return message.NewPrinter(language.English).Sprintf("%.0f", value)
}

func aligned(table [][]string) string {
	const widest = 40 // a longer cell runs over
	widths, rule := make([]int, len(table[0])), make([]string, len(table[0]))
	for i := range widths {
		for _, cells := range table {
			widths[i] = max(widths[i], min(len([]rune(cells[i])), widest))
		}
		rule[i] = strings.Repeat("-", widths[i])
	}
	var text strings.Builder
	for _, cells := range slices.Insert(slices.Clone(table), 1, rule) {
		for i, cell := range cells {
			fmt.Fprintf(&text, "| %-*s ", widths[i], cell)
		}
		text.WriteString("|\n")
	}
	return text.String()
}
