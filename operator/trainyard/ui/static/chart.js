// Draws curves with plotly.js, which is loaded when the first chart needs it.

import { h } from "./dom.js";

const SYMBOLS = { fault: "x", resize: "diamond", checkpoint: "triangle-down" };
const DARK = matchMedia("(prefers-color-scheme: dark)");
let library;

export function loadLibrary() {
  return (library ??= new Promise((resolve, reject) =>
    document.head.append(h("script", { src: "/library/plotly.min.js", onload: resolve, onerror: reject }))));
}

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
/** plotly.js reads tags in its texts. */
const escaped = (text) => text.replace(/[&<>%]/g, (character) => `&#${character.charCodeAt(0)};`);
const wrapped = (text) => (text.slice(0, 240).match(/\S.{0,47}(?=\s|$)|\S{48}/gs) ?? []).map(escaped).join("<br>");

/**
 * Return a chart's element, and the function that draws it from {lines, marks, range, logarithmic}.
 * `onZoom` gets the steps that the user has dragged over, or none after a double click.
 */
export function chart(signal, label, onZoom) {
  const element = h("div.plot", { role: "img", "aria-label": label });
  let last, drawn;
  async function draw(data = last) {
    last = data;
    await loadLibrary();
    const key = JSON.stringify([last, DARK.matches, element.clientWidth]);
    if (signal.aborted || key === drawn || !element.clientWidth) return;
    const isFirst = !drawn;
    drawn = key;
    await Plotly.react(element, traces(last), layout(last, element), { displayModeBar: false, showTips: false, doubleClick: "autosize" });
    element.dataset.drawn = "";
    if (!isFirst) return;
    element.on("plotly_relayout", (moved) => onZoom("xaxis.range[0]" in moved ? [0, 1].map((end) => Math.max(0, Math.round(moved[`xaxis.range[${end}]`]))) : []));
  }
  const resizes = new ResizeObserver(() => last && draw());
  resizes.observe(element);
  DARK.addEventListener("change", () => last && draw(), { signal });
  signal.addEventListener("abort", () => {
    resizes.disconnect();
    if (drawn) Plotly.purge(element);
  });
  return [element, draw];
}

function traces({ lines, marks = [] }) {
  const curves = lines.map(({ name, steps, values, place = 0 }) => ({
    x: steps,
    y: values,
    mode: steps.length < 20 ? "lines+markers" : "lines",
    line: { color: colour(`line-${place}`), width: steps.length > 400 ? 1.2 : 2 },
    hovertemplate: `${escaped(name)}: <b>%{y:.5~g}</b><br>step %{x:,}<extra></extra>`,
  }));
  const marker = { symbol: marks.map((mark) => SYMBOLS[mark.kind]), color: marks.map((mark) => colour(mark.kind)), size: 9 };
  const text = marks.map((mark) => wrapped(`Step ${mark.step}. ${mark.text}`));
  return [...curves, { x: marks.map((mark) => mark.step), y: marks.map(() => 1), yaxis: "y2", mode: "markers", marker, text, hoverinfo: "text", cliponaxis: false }];
}

function layout({ marks = [], range, logarithmic }, element) {
  const axis = { gridcolor: colour("grid"), linecolor: colour("border"), zeroline: false, automargin: true };
  const rule = ({ step, kind }) => ({ type: "line", x0: step, x1: step, yref: "paper", y0: 0, y1: 1, layer: "below", line: { color: colour(kind), width: 1, dash: "dot" } });
  return {
    width: element.clientWidth,
    height: element.clientHeight,
    margin: { l: 8, r: 12, t: 10, b: 8 },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { family: getComputedStyle(element).fontFamily, size: 11, color: colour("muted") },
    hoverlabel: { bgcolor: colour("surface"), bordercolor: colour("border"), font: { color: colour("text") }, align: "left" },
    showlegend: false,
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    xaxis: { ...axis, showgrid: false, showline: true, ...(range?.length ? { range: [...range] } : {}) },
    yaxis: { ...axis, fixedrange: true, nticks: 6, ticklabelstandoff: 6, type: logarithmic ? "log" : "linear" },
    yaxis2: { overlaying: "y", visible: false, range: [0, 1], fixedrange: true },
    shapes: marks.filter((mark) => mark.kind !== "checkpoint").map(rule),
  };
}
