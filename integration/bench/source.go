package main

func init() {
	register(
		section{name: "source-log", title: "The source on a backlog of log", run: sourceBacklog},
		section{name: "source-backfill", title: "Backfill", run: sourceBackfill},
		section{name: "source-delay", title: "The source's delay at 200 writes a second", run: sourceDelay},
		section{name: "source-idle", title: "The source with nothing to do", run: sourceIdle},
		section{name: "source-variety", title: "The source on other work", run: sourceVariety},
		section{name: "source-merge", title: "The source on three nodes at RF 3", onCluster: true, run: sourceMerge},
	)
}
