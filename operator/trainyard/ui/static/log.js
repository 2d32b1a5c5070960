// A job's log, by rank and attempt, with search and follow.

import { apiOf, query, setQuery } from "./address.js";
import { fill, fillList, h } from "./dom.js";
import * as format from "./format.js";
import { empty, loading, problemBox } from "./parts.js";
import { follow, settled } from "./requests.js";

const LINES = 500, MAX_LINES = 20000, MAX_CHOICES = 1024;

export function logTab(signal, job, first) {
  let lines = LINES, isOver = first.finished || first.archived, fromEnd = 0;
  const [list, top, attempts] = ["div.lines", "div", "span"].map((tag) => h(tag));
  const pane = h("div.log", { tabindex: 0, role: "region", "aria-label": "The log" }, top, list);
  const [problems, showProblem] = problemBox(top);
  const filters = () => Object.fromEntries(["rank", "attempt", "q"].map((name) => [name, query().get(name)]));
  const download = h("a.button", { download: "" }, "Download");
  const following = h("input", { type: "checkbox", checked: true, onchange: () => following.checked && reload(lines, 0) });
  top.append(loading("the log"));

  function reload(wanted, distance) {
    [lines, fromEnd] = [wanted, distance];
    refresh();
  }
  function change(values) {
    setQuery(values);
    reload(LINES, 0);
  }
  const choice = (name, label, from, to) =>
    h("select", { "aria-label": label, onchange: (event) => change({ [name]: event.target.value }) }, h("option", { value: "" }, `All ${name}s`),
      Array.from({ length: Math.min(MAX_CHOICES, to - from + 1) }, (_, index) => String(from + index))
        .map((value) => h("option", { value, selected: value === query().get(name) }, `${label} ${value}`)));

  function show(answer) {
    const words = query().get("q") ?? "", seen = new Map();
    const earlier = lines < MAX_LINES
      ? h("p.state", h("button.button", { onclick: () => reload(Math.min(4 * lines, MAX_LINES), pane.scrollHeight - pane.scrollTop) }, "Show earlier lines"))
      : h("p.state", "Search or download the log to see earlier lines.");
    const nothing = words ? empty("No line matches", "Try other words, or all ranks and attempts.") : empty("No output yet", "Lines show here as the job prints them.");
    download.href = apiOf(job, "download", { kind: "log", ...filters(), q: null });
    if (fromEnd === null && !following.checked) return;
    fill(top, [answer.more, answer.lines.length > 0, lines, words], () => (answer.more ? earlier : !answer.lines.length && nothing));
    const keyed = answer.lines.map((line) => {
      const key = line.join(" ");
      return [`${seen.set(key, (seen.get(key) ?? 0) + 1).get(key)} ${key}`, ...line, words];
    });
    fillList(list, keyed, (line) => line[0], () => h("div"), ([, time, source, text]) => [h("time", time ? format.clock(time) : ""), h("i", source), h("span", marked(text, words))]);
    pane.scrollTop = pane.scrollHeight - (fromEnd ?? 0);
    fromEnd = null;
  }

  const pause = () => (following.checked && !isOver ? (query().has("q") ? 10 : 2) : 0);
  const refresh = follow(signal, () => apiOf(job, "log", { lines, ...filters() }), pause, show, showProblem);
  pane.addEventListener("scroll", () => {
    if (pane.scrollHeight - pane.scrollTop - pane.clientHeight > 60) following.checked = false;
  }, { passive: true });
  const finder = h("input", { type: "search", value: query().get("q"), placeholder: "Search the log  ( / )", "aria-label": "Search the log", oninput: settled(() => signal.aborted || change({ q: finder.value }), 300) });
  const tools = h("div.tools", finder, choice("rank", "Rank", 0, first.ranks - 1), attempts, h("label.check", { hidden: isOver }, following, "Follow"), download);
  return [h("div.stack", tools, problems, pane), (found) => {
    isOver = found.finished || found.archived;
    fill(attempts, found.attempt, (last) => choice("attempt", "Attempt", Math.max(1, last - MAX_CHOICES + 1), last));
  }];
}

function marked(text, words) {
  const at = words ? text.toLowerCase().indexOf(words.toLowerCase()) : -1;
  return at < 0 ? text : [text.slice(0, at), h("mark", text.slice(at, at + words.length)), text.slice(at + words.length)];
}
