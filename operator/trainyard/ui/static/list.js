// The list of jobs.

import { keyOf, pageOf, query, search, setQuery } from "./address.js";
import { fill, fillList, h } from "./dom.js";
import * as format from "./format.js";
import { dash, empty, loading, meter, pill, problemBox, setPlace } from "./parts.js";
import { follow, settled } from "./requests.js";

const PHASES = ["Running", "Restarting", "Pending", "Suspended", "Failed", "Succeeded", "Deleted"];
const COLUMNS = { name: "Job", phase: "Status", progress: "Progress", loss: "Loss", eta: "ETA", nodes: "Nodes", gpus: "GPUs", goodput: "Goodput", restarts: "Restarts", created: "Created" };
const ROWS = 100;

export function listView(signal) {
  setPlace("Jobs");
  let rows = ROWS, total = 0;
  const chosen = new Set();
  const [phases, head, body, state, namespaces, comparing] = ["div.chips", "tr", "tbody", "div", "datalist", "span"].map((tag) => h(tag));
  const jobs = h("table.jobs", { hidden: true }, h("thead", head), body);
  const [problems, showProblem] = problemBox(state);
  namespaces.id = "namespaces";
  state.append(loading("the jobs"));

  const change = (values) => {
    setQuery(values);
    rows = ROWS;
    refresh();
  };
  const field = (name, attributes) =>
    h("input", { value: query().get(name), oninput: settled((event) => signal.aborted || change({ [name]: event.target.value.trim() })), spellcheck: "false", ...attributes });
  const namespace = field("ns", { list: "namespaces", placeholder: "All namespaces", "aria-label": "Namespace" });

  function choose(job, wanted) {
    wanted ? chosen.add(keyOf(job)) : chosen.delete(keyOf(job));
    fill(comparing, [...chosen], (job) => job.length > 0 && h("a.button.primary", { href: `/compare${search({ job })}` }, `Compare ${job.length}`));
  }

  function show(answer) {
    const [phase, sort] = [query().get("phase") ?? "", query().get("sort") ?? "-created"];
    total = answer.total;
    showProblem(answer.problem ?? (answer.storeProblem && { title: "The store cannot be read", message: answer.storeProblem }));
    namespace.placeholder = answer.seesAll ? "All namespaces" : answer.namespace;
    fill(namespaces, answer.namespaces, (names) => names.map((value) => h("option", { value })));
    fill(phases, [answer.counts, phase, answer.any], () => answer.any && chips(answer.counts, phase, change));
    fill(head, sort, () => [h("th.choose", h("span.hidden", "Compare")), Object.keys(COLUMNS).map((key) => heading(key, sort, change))]);
    const dated = answer.rows.map((job) => ({ ...job, age: format.age(job.created) }));
    fillList(body, dated, (job) => job.uid, () => h("tr"), (job) => cells(job, chosen.has(keyOf(job)), choose));
    jobs.hidden = !total;
    fill(state, [total, answer.rows.length, answer.any, answer.problem, answer.namespace], () => !answer.problem && footer(answer));
  }

  const refresh = follow(signal, () => `/api/jobs${search({ rows }, location.search)}`, 2, show, (problem) => problem && showProblem(problem));
  addEventListener("scroll", () => {
    if (rows > body.children.length || rows >= total || state.getBoundingClientRect().top > 3 * innerHeight) return;
    rows += ROWS;
    refresh();
  }, { signal, passive: true });

  const finder = field("q", { type: "search", placeholder: "Search names, labels and reasons  ( / )", "aria-label": "Search" });
  return h("div.stack", h("div.heading", h("h1", "Jobs"), h("div.tools", comparing, finder, namespace, namespaces)), problems, phases, h("div.card.flush", jobs, state));
}

function chips(counts, chosen, change) {
  const chip = (phase, number) =>
    h(`button.chip.${phase.toLowerCase() || "all"}`, { "aria-pressed": String(phase === chosen), onclick: () => change({ phase }) }, phase || "All", h("b", format.count(number)));
  const all = Object.values(counts).reduce((sum, number) => sum + number, 0);
  return [chip("", all), PHASES.filter((phase) => counts[phase] || phase === chosen).map((phase) => chip(phase, counts[phase] ?? 0))];
}

function heading(key, sort, change) {
  const order = sort === key ? "ascending" : sort === `-${key}` ? "descending" : null;
  const next = order === "ascending" ? `-${key}` : key;
  return h(`th.${key}`, { scope: "col", "aria-sort": order }, h("button", { onclick: () => change({ sort: next }) }, COLUMNS[key]));
}

function cells(job, isChosen, choose) {
  const slow = job.straggler && job.reason === "Training";
  const why = slow ? [h("b", "Straggler"), ` Rank ${job.straggler.rank} costs ${job.straggler.costPercent}%`] : [h("b", job.reason), " ", job.gist];
  const steps = job.step == null ? dash() : [format.count(job.step), job.totalSteps != null && h("span.faint", ` / ${format.count(job.totalSteps)}`)];
  const plain = { loss: format.metric(job.loss), eta: job.eta, nodes: job.nodes, gpus: job.gpus, goodput: format.percent(job.goodput), restarts: job.restarts };
  return [
    h("td.choose", h("input", { type: "checkbox", checked: isChosen, "aria-label": `Compare ${job.name}`, onchange: (event) => choose(job, event.target.checked) })),
    h("td.name", h("a", { href: pageOf(job) }, job.name), h("small", job.namespace, job.archived && " · only in the store")),
    h("td.phase", pill(job.phase), job.troubled && h("small.why", { title: job.message }, why)),
    h("td.progress", h("span", steps), job.percent != null && meter(job.percent, job.phase.toLowerCase())),
    Object.entries(plain).map(([key, value]) => h(`td.${key}`, { "data-label": value ? COLUMNS[key] : null }, value || dash())),
    h("td.created", { title: format.moment(job.created) }, job.age),
  ];
}

function footer({ any, total, rows, namespace }) {
  if (!any) return empty(namespace ? `No jobs in ${namespace} yet` : "No jobs yet", "Start one from your project's folder: ", h("code", "trainyard submit train.py"));
  if (!total) return empty("No job matches", "Try other words, or ", h("a", { href: "/" }, "show all jobs"), ".");
  return rows.length < total && h("p.state", `Showing ${format.count(rows.length)} of ${format.count(total)}. Scroll on for more.`);
}
