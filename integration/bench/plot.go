package main

import (
	"fmt"
	"html"
	"strings"
)

// A plotted is a workload on which cqlflow and a peer were both measured.
type plotted struct {
	label     string
	own, peer *row
}

func plottedWorkloads(results []*result) (all []plotted) {
	for _, r := range results {
		for _, peer := range r.Rows {
			isPeer := strings.HasPrefix(peer.Contender, "DataStax") || strings.HasPrefix(peer.Contender, "Debezium")
			own := r.find(peer.Workload, ours)
			if _, measured := own.ratio(peer, rate); measured && isPeer {
				label := own.Workload
				if peer.Contender == peerSink {
					label = "Sink from " + label
				}
				all = append(all, plotted{label, own, peer})
			}
		}
	}
	return all
}

// The plot has its own white ground, since a page cannot pass its colours on to an image.
const (
	plotOwn, plotPeer, plotInk = "#1a6fc4", "#b4bac2", "#24292f"

	plotLabels, plotPanel, plotBars = 250, 320, 250 // widths
	plotTop, plotStep, plotBar      = 72, 40, 14    // heights
)

// plot draws each workload's medians: the rate on the left, and the CPU on the right.
func plot(results []*result) string {
	workloads := plottedWorkloads(results)
	width, height := plotLabels+2*plotPanel, plotTop+len(workloads)*plotStep+4
	var svg strings.Builder
	box := func(x, y, width, height float64, colour string) {
		fmt.Fprintf(&svg, "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" fill=\"%s\"/>\n", x, y, width, height, colour)
	}
	text := func(x, y float64, attributes, words string) {
		fmt.Fprintf(&svg, "<text x=\"%.1f\" y=\"%.1f\"%s>%s</text>\n", x, y, attributes, html.EscapeString(words))
	}
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" `+
		"font-family=\"sans-serif\" font-size=\"12\" fill=\"%s\">\n<title>Rate and CPU of cqlflow and its peers</title>\n", width, height, plotInk)
	box(0, 0, float64(width), float64(height), "#fff")
	for _, key := range []struct {
		x            float64
		colour, name string
	}{{plotLabels, plotOwn, ours}, {plotLabels + 90, plotPeer, "DataStax sink, or Debezium"}} {
		box(key.x, 14, plotBar, plotBar, key.colour)
		text(key.x+20, 25, "", key.name)
	}
	for i, w := range workloads {
		text(plotLabels-10, float64(plotTop+i*plotStep+plotBar+5), ` text-anchor="end"`, w.label)
	}
	for panel, m := range []metric{rate, cpuCost} {
		left := float64(plotLabels + panel*plotPanel)
		text(left, plotTop-12, ` font-weight="bold"`, string(m)+[]string{" (more is better)", " (less is better)"}[panel])
		var most float64
		for _, w := range workloads {
			own, _ := w.own.summary(m)
			peer, _ := w.peer.summary(m)
			most = max(most, own, peer)
		}
		for i, w := range workloads {
			for j, row := range []*row{w.own, w.peer} {
				if value, ok := row.summary(m); ok && most > 0 {
					y, length := float64(plotTop+i*plotStep+j*(plotBar+1)), plotBars*value/most
					box(left, y, length, plotBar, []string{plotOwn, plotPeer}[j])
					text(left+length+5, y+plotBar-3, "", figure(value))
				}
			}
		}
	}
	return svg.String() + "</svg>\n"
}
