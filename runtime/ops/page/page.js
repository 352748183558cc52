// Draws /status. Whatever comes from there goes into text nodes alone, and is never parsed as markup.

const refreshMillis = 1000;
const shownErrors = 4, shownRoutes = 12;
const tones = {running: "good", starting: "warn", restarting: "warn", stuck: "bad", failed: "bad"};
const brokers = {kafka: "Kafka", pulsar: "Pulsar"};

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter(Boolean));
  return node;
}
const el = (tag, classes, ...children) => fill(document.createElement(tag), classes ? {class: classes} : {}, children);
const shape = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// patch makes node's children like those of model and leaves alone what has not changed, so that
// selected text and opened lists outlast a refresh.
function patch(node, model) {
  const wanted = [...model.childNodes];
  while (node.childNodes.length > wanted.length) node.lastChild.remove();
  wanted.forEach((next, i) => {
    const now = node.childNodes[i];
    if (!now) return node.append(next);
    if (now.nodeName !== next.nodeName) return now.replaceWith(next);
    if (now.nodeType === Node.TEXT_NODE) {
      if (now.data !== next.data) now.data = next.data;
      return;
    }
    for (const name of now.getAttributeNames()) if (name !== "open" && !next.hasAttribute(name)) now.removeAttribute(name);
    for (const {name, value} of next.attributes) if (now.getAttribute(name) !== value) now.setAttribute(name, value);
    patch(now, next);
  });
}

const whole = new Intl.NumberFormat("en", {maximumFractionDigits: 0});
const rough = new Intl.NumberFormat("en", {maximumSignificantDigits: 3, notation: "compact"});
const count = n => (n < 1e7 ? whole : rough).format(n);
const speed = n => n > 0 && n < 10 ? n.toFixed(1) : count(n);
const percent = share => Math.floor(share * 100) + "%";
const bytes = n => n < 2 ** 30 ? count(n / 2 ** 20) + " MiB" : (n / 2 ** 30).toFixed(1) + " GiB";

function span(seconds) {
  if (seconds <= 0) return "0 s";
  if (seconds < 0.01) return (seconds * 1000).toFixed(1) + " ms";
  if (seconds < 1) return Math.round(seconds * 1000) + " ms";
  if (seconds < 120) return +seconds.toFixed(seconds < 10 ? 1 : 0) + " s";
  if (seconds < 7200) return Math.round(seconds / 60) + " min";
  return seconds < 172800 ? Math.round(seconds / 3600) + " h" : Math.round(seconds / 86400) + " days";
}
const since = (time, now) => Math.round((Date.parse(now) - Date.parse(time)) / 1000);
const ago = (time, now) => since(time, now) < 1 ? "just now" : span(since(time, now)) + " ago";

function plot(kind, title, value, unit, history, format) {
  const values = [...history ?? [], value], peak = Math.max(0, ...values), seconds = Math.max(values.length - 1, 30);
  const x = i => (100 - 100 * (values.length - 1 - i) / seconds).toFixed(2);
  const points = values.map((v, i) => `${x(i)},${(100 - 100 * v / (peak || 1)).toFixed(1)}`).join(" ");
  return el("figure", "plot " + kind,
    el("div", "spread", el("span", "label", title), el("span", "muted", "peak " + format(peak))),
    el("div", "figure", format(value), el("small", "", unit)),
    shape("svg", {viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": `${title} over the last ${span(seconds)}`},
      [0, 50, 100].map(y => shape("line", {x2: 100, y1: y, y2: y})),
      shape("polygon", {points: `${x(0)},100 ${points} 100,100`}), shape("polyline", {points})),
    el("div", "spread muted", el("span", "", span(seconds) + " ago"), el("span", "", "now")));
}

function totals(p) {
  const backlog = p.backlog && Object.values(p.backlog).reduce((a, b) => a + b, 0), sink = p.kind === "sink";
  return el("dl", "", [
    [sink ? "Written" : p.relayed > 0 && !p.merge ? "Relayed" : "Published", p.records], sink ? ["Backlog", backlog] : ["Changes", p.received],
    ["Duplicates", p.merge?.duplicates], ["Failed", sink ? p.failed : undefined, "bad"], ["Dead letters", p.deadLettered, "warn"],
    ["Dropped", p.dropped || undefined, "bad"], ["Retries", p.retries], ["Restarts", p.restarts, "warn"],
  ].filter(([, n]) => n !== undefined).map(([name, n, tone]) => el("div", "", el("dt", "", name), el("dd", n > 0 && tone, count(n)))));
}

// list shows the first items, and the rest on request.
function list(items, shown) {
  const rest = items.slice(shown);
  return [el("ul", "rows", items.slice(0, shown)), rest.length > 0 && el("details", "", el("summary", "", rest.length + " more"), el("ul", "rows", rest))];
}

function route(r, p) {
  const ends = [["topic", r.topic], ["table", r.table]].map(([kind, name]) => el("span", "end", el("span", "label", kind), el("code", "", name || "(none)")));
  if (p.kind === "source") ends.reverse();
  const mean = h => h.sum / h.count;
  return el("li", "route",
    el("div", "path", ends[0],
      shape("svg", {viewBox: "0 0 34 10", class: r.rate > 0 ? "flowing" : "", role: "img", "aria-label": "to"},
        shape("line", {x1: 1, x2: 32, y1: 5, y2: 5}), shape("path", {d: "M28 1l5 4-5 4"})),
      ends[1]),
    el("div", "facts muted",
      r.failed > 0 && el("span", "bad", count(r.failed) + " failed"),
      r.batchRows?.count > 0 && el("span", "", `batches of ${speed(mean(r.batchRows))} in ${span(mean(r.writeSeconds))}`),
      el("span", "", el("b", "", count(r.records)), " in all"),
      el("span", "", el("b", "", speed(r.rate)), "/s")));
}

const bar = (share, tone, mark) => shape("svg", {class: "bar " + tone, role: "img", "aria-label": percent(share)},
  shape("rect", {width: share * 100 + "%", height: "100%"}), mark && shape("line", {x1: mark, x2: mark, y2: "100%"}));

function cdcRaw(c) {
  const share = Math.min(1, c.usedBytes / c.limitBytes), known = c.limitBytes > 0;
  const outlook = share >= 1 ? "Full" : c.secondsLeft > 0 ? `Full in ${span(c.secondsLeft)} at this growth` : "Not growing";
  return el("section", "cdc-raw", el("h3", "", "cdc_raw"),
    el("div", "figure", known ? percent(share) : bytes(c.usedBytes), el("small", "", known ? `${bytes(c.usedBytes)} of ${bytes(c.limitBytes)}` : "used")),
    known && bar(share, share >= 0.8 ? "bad" : share >= 0.5 ? "warn" : "good", "50%"),
    el("p", "muted", known ? outlook : "The node does not give its limit"));
}

const readers = (m, now) => el("section", "readers", el("h3", "", "Readers"),
  el("div", "figure", el("span", m.readersAlive < m.readersExpected && "bad", `${m.readersAlive} of ${m.readersExpected}`), el("small", "", "alive")),
  el("ul", "", (m.readers ?? []).map(r => el("li", "reader spread",
    el("span", "", el("i", "dot " + (r.alive ? "good" : "bad")), el("code", "", r.name)),
    el("span", "muted", (r.alive ? "" : "silent, last heard ") + ago(r.heard, now))))));

const backfill = tables => el("section", "backfill", el("h3", "", "Backfill"),
  el("ul", "", tables.map(t => el("li", "",
    el("div", "spread", el("code", "", t.table), el("span", "muted", `${count(t.rows)} rows, ${t.state === "running" ? percent(t.progress) : t.state}`)),
    bar(t.progress, t.progress >= 1 ? "good" : "")))));

const error = (e, now) => el("li", "error",
  fill(el("i", "dot " + (e.warning ? "warn" : "bad")), {role: "img", "aria-label": e.warning ? "Warning" : "Error"}, []),
  el("div", "", el("code", "", e.message), el("p", "muted", e.detail)),
  el("span", "muted", (e.count > 1 ? count(e.count) + " times, " : "") + ago(e.time, now)));

function pipeline(p, now) {
  const broker = brokers[p.broker], sink = p.kind === "sink";
  const capture = [p.cdcRaw && cdcRaw(p.cdcRaw), p.merge && readers(p.merge, now), p.backfill && backfill(p.backfill)].filter(Boolean);
  return el("article", "",
    el("header", "",
      el("div", "", el("h2", "", p.name), el("span", "muted", sink ? `Sink, ${broker} to Cassandra` : `Source, Cassandra to ${broker}`)),
      el("span", "pill " + (tones[p.state] ?? ""), p.state)),
    p.reason && el("p", "banner " + tones[p.state], p.reason),
    el("div", "panels",
      plot("rate", "Rate", p.rate, sink ? "records/s" : "messages/s", p.history.rate, speed),
      plot("lag", "Lag", p.lagSeconds, p.lagSeconds === 0 && p.state === "running" ? "caught up" : "", p.history.lagSeconds, span),
      totals(p)),
    p.routes && el("section", "", el("h3", "", "Routes"), list(p.routes.map(r => route(r, p)), shownRoutes)),
    capture.length > 0 && el("div", "panels", capture),
    p.errors && el("section", "", el("h3", "", "Recent errors and warnings"), list(p.errors.map(e => error(e, now)), shownErrors)));
}

async function refresh() {
  const main = document.querySelector("main");
  let status;
  try {
    status = await (await fetch("status", {signal: AbortSignal.timeout(5 * refreshMillis)})).json();
  } catch {
    document.title = "Not answering · cqlflow";
  }
  setTimeout(refresh, refreshMillis);
  document.getElementById("lost").hidden = Boolean(status);
  main.classList.toggle("stale", !status);
  if (!status) return;
  const troubled = status.pipelines.find(p => p.state !== "running");
  document.title = troubled ? `${troubled.name}: ${troubled.state} · cqlflow` : "cqlflow";
  document.getElementById("process").textContent = `${status.version} on ${status.host}, up ${span(since(status.started, status.time))}`;
  patch(main, el("main", "", status.pipelines.map(p => pipeline(p, status.time))));
}

refresh();
