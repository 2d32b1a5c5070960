// A job's overview: is it training, what went wrong, and where did the time go?

import { apiOf, pageOf } from "./address.js";
import { curvesCard } from "./curves.js";
import { fill, fillList, h } from "./dom.js";
import * as format from "./format.js";
import { card, dash, empty, loading, meter } from "./parts.js";
import { follow } from "./requests.js";

const SPANS = { training: "Running", recovering: "Recovering", waiting: "Waiting", suspended: "Suspended", earlier: "Earlier attempts" };

export function overviewTab(signal, job, first) {
  let latest = first;
  const isOver = () => latest.finished || latest.archived;
  const [trouble, figures, time, attempts, events] = ["div.stack", "div.figures", "div", "div", "ol.events"].map((tag) => h(tag));
  const body = h("div.stack", trouble, figures, curvesCard(signal, job, isOver), card("Where the time went", time), ranksCard(signal, job, () => latest, isOver),
    h("div.pair", card("Attempts", attempts), card("Events", events)));
  return [body, (found) => {
    latest = found;
    const { phase, advice, traceback, culprit, straggler, notKept, troubled } = found;
    fill(trouble, { phase, advice, traceback, culprit, straggler, notKept, troubled }, notices);
    fill(figures, found, keyFigures);
    fill(time, found.spans, timeline);
    fill(attempts, found.attempts, () => attemptList(job, found.attempts));
    fill(events, found.events, () => found.events.toReversed().map(event));
  }];
}

function notices({ phase, advice, traceback, culprit, straggler, notKept, troubled }) {
  const failed = phase === "Failed";
  const details = traceback && h("details", { open: failed }, h("summary", `The last failure: ${culprit}`), h("pre.code", { tabindex: 0 }, traceback));
  const slow = straggler && `Rank ${straggler.rank}${straggler.node ? ` on ${straggler.node}` : ""} costs the job ${straggler.costPercent}% of its time`;
  return [
    slow && h("div.notice.warn", h("strong", slow), straggler.place && h("p", "The other ranks wait while it runs ", h("code", straggler.place), ".")),
    notKept && h("div.notice.warn", h("strong", "Not everything reaches the store"), h("p", notKept)),
    (failed || (troubled && !slow)) && (advice.length > 0 || details) &&
      h(`div.notice.${failed ? "bad" : "warn"}`, advice.length > 0 && [h("strong", "What to try"), advice.map((line) => h("p", line))], details),
  ];
}

function keyFigures(job) {
  const figure = (label, value, ...more) => h("div.card.figure", h("small", label), h("strong", value ?? dash()), more);
  const note = (text) => text && h("small", text);
  const name = "loss" in job.metrics ? "loss" : Object.keys(job.metrics)[0];
  const steps = job.step != null && `step ${format.count(job.step)}${job.totalSteps ? ` of ${format.count(job.totalSteps)}` : ""}`;
  return [
    figure("Progress", format.percent(job.percent) ?? format.count(job.step), job.percent != null && meter(job.percent, job.phase.toLowerCase()), note(steps)),
    figure(name === "loss" || !name ? "Loss" : name, format.metric(job.metrics[name]), note(job.samplesPerSecond && `${format.count(job.samplesPerSecond)} samples/s`)),
    job.finished ? figure("Took", format.duration((job.spans.at(-1)?.to ?? job.created) - job.created), note(`from ${format.moment(job.created)}`))
      : figure("Time left", job.eta, note(`created ${format.age(job.created)}`)),
    figure("Nodes", job.nodes, note(job.size || (job.gpus ? format.counted(job.gpus, "GPU") : "no GPUs"))),
    figure("Goodput", format.percent(job.goodput), note(`${format.counted(job.restarts, "restart")}, ${format.counted(job.time?.lostSteps ?? 0, "step")} lost`)),
  ];
}

function timeline(spans) {
  const seconds = (span) => span.to - span.from;
  const label = (span) => `${span.attempt ? `Attempt ${span.attempt}` : SPANS[span.kind]}: ${format.duration(seconds(span))}, from ${format.moment(span.from)}`;
  const total = (kind) => spans.filter((span) => span.kind === kind).reduce((sum, span) => sum + seconds(span), 0);
  const kinds = Object.keys(SPANS).filter((kind) => spans.some((span) => span.kind === kind));
  return spans.length > 0 && [
    h("div.spans", spans.map((span) => h(`span.${span.kind}`, { title: label(span), vars: { weight: Math.max(1, 1000 * seconds(span)) } }))),
    h("div.ends", h("small", format.moment(spans[0].from)), h("small", format.moment(spans.at(-1).to))),
    h("div.legend", kinds.map((kind) => h(`span.key.${kind}`, SPANS[kind], " ", h("b", format.duration(total(kind)))))),
  ];
}

function attemptList(job, attempts) {
  if (!attempts.length) return empty("No attempt has started", "The job's reason, above, says what it waits for.");
  return h("ol.attempts", attempts.toReversed().map((attempt) => {
    const steps = attempt.firstStep != null && `steps ${format.count(attempt.firstStep)} to ${format.count(attempt.lastStep) ?? "now"}`;
    const facts = [format.moment(attempt.from), attempt.to && format.duration(attempt.to - attempt.from), format.counted(attempt.nodes, "node"), steps];
    return h(`li.${attempt.kind ?? "calm"}`,
      h("div.heading", h("strong", `${attempt.number}. ${attempt.reason ?? "Running"}`), h("a", { href: pageOf(job, "log", { attempt: attempt.number }), "aria-label": `Log of attempt ${attempt.number}` }, "Log")),
      h("small", facts.filter(Boolean).join(" · ")), attempt.message && h("p", attempt.message), attempt.remedy && h("p.remedy", attempt.remedy));
  }));
}

const event = ({ time, reason, message, warning }) =>
  h(`li.${warning ? "warning" : "normal"}`, h("small", { title: format.moment(time) }, format.clock(time)), h("p", h("b", reason), " ", message));

function ranksCard(signal, job, latest, isOver) {
  const [grid, state] = [h("ul.ranks"), h("div", loading("the ranks"))];
  function show({ ranks, problem }) {
    const marked = ranks.map((rank) => ({ ...rank, time: 0, slow: rank.rank != null && rank.rank === latest().straggler?.rank }));
    fillList(grid, marked, (rank) => `${rank.pod}/${rank.rank}`, () => h("li"), (rank) => rankTile(job, rank));
    fill(state, [ranks.length, problem], () => !ranks.length && empty("No rank has been measured", problem ?? "A running rank is measured every 10 s."));
  }
  follow(signal, () => apiOf(job, "ranks"), () => (isOver() ? 0 : 8), show, (problem) => problem && show({ ranks: [], problem: problem.message }));
  return card("Ranks", grid, state);
}

function rankTile(job, rank) {
  const fact = (label, value, share, kind) => value != null && h("div.fact", h("span", label), h("b", value), share != null && meter(share, kind));
  const title = rank.rank == null ? h("strong", rank.pod) : h("a", { href: pageOf(job, "log", { rank: rank.rank }), title: rank.pod }, `Rank ${rank.rank}`);
  return h(`div.rank${rank.slow ? ".slow" : ""}`, h("div.heading", title, rank.slow ? h("span.pill.restarting", "Straggler") : h("small", rank.node)),
    fact("State", rank.state), fact("CPU", rank.cores == null ? null : `${rank.cores.toFixed(2)} cores`), fact("Memory", rank.residentBytes && format.bytes(rank.residentBytes)),
    fact("GPU", format.percent(rank.gpuPercent), rank.gpuPercent, "running"),
    fact("GPU memory", rank.gpuMemoryBytes && format.bytes(rank.gpuMemoryBytes), (100 * rank.gpuMemoryBytes) / rank.gpuTotalBytes),
    fact("Waiting for others", format.percent(rank.waitingPercent), rank.waitingPercent, "restarting"));
}
