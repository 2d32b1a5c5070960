// Several jobs' curves on one chart, their last metrics, and what differs in their specs.

import { apiOf, pageOf, query, search, setQuery } from "./address.js";
import { chart, loadLibrary } from "./chart.js";
import { controls, rangeQuery, scale } from "./curves.js";
import { fill, h } from "./dom.js";
import * as format from "./format.js";
import { card, dash, empty, loading, pill, problemBox, setPlace, table } from "./parts.js";
import { ask, follow } from "./requests.js";

export function compareView(signal) {
  setPlace(h("a", { href: "/" }, "Jobs"), "Compare");
  const keys = query().getAll("job"), title = h("h1", "Compare");
  if (!keys.length) return h("div.stack", title, h("div.card", empty("No jobs are chosen", "Tick some in ", h("a", { href: "/" }, "the list of jobs"), ".")));
  const [picker, legend, state, tables] = ["span", "div.legend", "div", "div.stack"].map((tag) => h(tag));
  const [inputs, zoom] = controls(() => refresh());
  const [plot, draw] = chart(signal, "The jobs' curves", zoom);
  const [problems, showProblem] = problemBox(state);
  state.append(loading("the jobs"));
  loadLibrary();

  function pick(event) {
    setQuery({ metric: event.target.value });
    refresh();
  }

  async function show({ jobs, metrics, settings }) {
    fill(tables, [jobs, metrics, settings], () => comparison(jobs, metrics, settings));
    const wanted = query().get("metric") ?? metrics[0]?.name;
    const asked = jobs.map((job) => ask(apiOf(job, "curves", { metric: wanted, bare: 1, ...rangeQuery() }), { signal }));
    const answers = (await Promise.allSettled(asked)).map(({ value, reason }) => value ?? { names: [], curves: [], problem: reason.message });
    const names = [...new Set(answers.flatMap((answer) => answer.names))];
    const lines = answers.flatMap(({ curves }, place) => curves.slice(0, 1).map((curve) => ({ ...curve, name: jobs[place].name, place })));
    fill(picker, names, () => h("select", { "aria-label": "Metric", onchange: pick }, names.map((name) => h("option", { value: name, selected: name === wanted }, name))));
    const notes = answers.map(({ curves, problem }) => (curves.length ? "" : problem ? `(${problem})` : "(no values)"));
    fill(legend, notes, () => jobs.map((job, place) => keyed(place, job.name, " ", h("span.faint", notes[place]))));
    fill(state, lines.length, (any) => !any && empty("No curves", "These jobs have no history of this metric."));
    plot.hidden = !lines.length;
    await draw({ lines, ...scale() });
  }

  const refresh = follow(signal, () => `/api/compare${search({ job: keys })}`, 6, show, showProblem);
  return h("div.stack", title, problems, h("section.card.tall", h("div.heading", h("h2", "Curves"), h("div.tools", picker, inputs)), state, plot, legend), tables);
}

const keyed = (place, ...content) => h("span.key", { vars: { tone: `var(--line-${place})` } }, content);

function comparison(jobs, metrics, settings) {
  const headings = (first) => [first, ...jobs.map((job, place) => keyed(place, h("a", { href: pageOf(job) }, job.name)))];
  const row = (name, values, best = []) =>
    h("tr", h("th", { scope: "row" }, name), values.map((value, place) => (best.includes(place) ? h("td.best", value, h("small", "best")) : h("td", value ?? dash()))));
  const results = [
    metrics.map(({ name, values, best }) => row(name, values.map(format.metric), best)),
    row("Step", jobs.map((job) => format.count(job.step))),
    row("Goodput", jobs.map((job) => format.percent(job.goodput))),
    row("Status", jobs.map((job) => pill(job.phase))),
  ];
  const differences = settings.length ? table(headings("Setting"), settings.map(({ name, values }) => row(name, values))) : empty("Nothing differs", "These jobs have the same spec.");
  return h("div.stack.sides", card("Last values", table(headings("Metric"), results)), card("What differs", differences));
}
