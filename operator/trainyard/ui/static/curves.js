// A job's curves, and the controls that they share with the comparison.

import { apiOf, query, setQuery } from "./address.js";
import { chart, loadLibrary } from "./chart.js";
import { fill, h } from "./dom.js";
import { empty, loading } from "./parts.js";
import { follow } from "./requests.js";

const MARKS = { fault: "✕ Fault", resize: "◆ Resize", checkpoint: "▼ Checkpoint" };

export const range = () => (query().has("to") ? ["from", "to"].map((end) => Number(query().get(end))) : []);
export const rangeQuery = () => ({ from: range()[0], to: range()[1] });
export const scale = () => ({ range: range(), logarithmic: query().has("log") });

/** Return the controls of charts, and the function that sets their range. `changed` is called after any of them. */
export function controls(changed) {
  const field = (name, label) =>
    h("input.steps", { type: "number", min: 0, placeholder: label, "aria-label": label, value: query().get(name), onchange: () => zoom(fields.map((input) => input.value)) });
  const fields = [field("from", "From step"), field("to", "To step")];
  function zoom([from = "", to = ""]) {
    [fields[0].value, fields[1].value] = [from, to];
    setQuery({ from, to });
    changed();
  }
  const toggle = (event) => {
    setQuery({ log: event.target.checked && 1 });
    changed();
  };
  return [[fields, h("label.check", h("input", { type: "checkbox", checked: query().has("log"), onchange: toggle }), "Log scale")], zoom];
}

export function curvesCard(signal, job, isOver) {
  const [plots, state, legend, picker] = ["div.plots", "div", "div.legend", "span"].map((tag) => h(tag));
  const charts = new Map();
  const [inputs, zoom] = controls(() => refresh());
  const tools = h("div.tools", { hidden: true }, picker, inputs);
  state.append(loading("the metrics"));
  loadLibrary();

  function pick(event) {
    setQuery({ metric: event.target.value });
    refresh();
  }

  function show({ names, curves, marks }) {
    const chosen = query().get("metric");
    tools.hidden = !names.length;
    fill(state, curves.length, (any) => !any && empty("No metrics yet", "A program reports them with ", h("code", "report(step=step, loss=loss)"), ", or through ", h("code", "--log-pattern"), "."));
    const options = (name) => h("option", { value: name, selected: name === chosen }, name);
    fill(picker, names, () => names.length > 1 && h("select", { "aria-label": "Metric", onchange: pick }, h("option", { value: "" }, "All metrics"), names.map(options)));
    const kinds = Object.keys(MARKS).filter((kind) => curves.length && marks.some((mark) => mark.kind === kind));
    fill(legend, kinds, () => kinds.map((kind) => h(`span.${kind}`, MARKS[kind])));
    charts.forEach(([figure], name) => (figure.hidden = !curves.some((curve) => curve.name === name)));
    for (const { name } of curves.filter((curve) => !charts.has(curve.name))) {
      const [element, draw] = chart(signal, `${name} over the steps`, zoom);
      charts.set(name, [plots.appendChild(h("figure", h("figcaption", name), element)), draw]);
    }
    return Promise.all(curves.map((curve) => charts.get(curve.name)[1]({ lines: [curve], marks, ...scale() })));
  }

  const address = () => apiOf(job, "curves", { metric: query().get("metric"), ...rangeQuery() });
  const refresh = follow(signal, address, () => (isOver() ? 30 : 4), show, (problem) => problem && fill(state, problem, () => empty("The history cannot be read", problem.message)));
  return h("section.card", h("div.heading", h("h2", "Metrics"), legend, tools), state, plots);
}
