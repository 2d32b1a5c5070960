// Small pieces that several views share.

import { fill, h } from "./dom.js";

const PROBLEMS = {
  unreachable: ["The cluster does not answer", "Check your network and your context. This page keeps trying."],
  forbidden: ["You may not see this", "Choose another namespace, log in again, or ask the cluster's admin for the right."],
  missing: ["Nothing is there", "If the job was deleted, start trainyard ui with --store to see what its store remembers."],
  stopped: ["trainyard ui has stopped", "Start it again, and open the address that it prints."],
  token: ["This page has expired", ""],
  other: ["That did not work", ""],
};

export const pill = (phase) => h(`span.pill.${phase.toLowerCase()}`, phase);
export const dash = () => h("span.faint", "–");
export const loading = (what) => h("p.state.loading", { role: "status" }, `Loading ${what}…`);
export const empty = (title, ...advice) => h("div.state", h("strong", title), h("p", advice));
export const card = (title, ...content) => h("section.card", h("h2", title), content);
export const meter = (share, kind = "plain") => h(`span.meter.${kind}`, { vars: { share: `${Math.min(100, share)}%` } });
export const table = (headings, rows) =>
  h("div.scrolls", h("table", h("thead", h("tr", headings.map((text) => h("th", { scope: "col" }, text)))), h("tbody", rows)));

/** Return an element that shows a problem, and the function that sets or clears it. Loading ends with either. */
export function problemBox(beside) {
  const box = h("div.problems", { role: "alert" });
  const show = (problem) => {
    if (problem) beside?.querySelector(".loading")?.remove();
    fill(box, problem, () => {
      const [title, advice] = PROBLEMS[problem?.kind] ?? PROBLEMS.other;
      return problem && h("div.notice.bad", h("strong", problem.title ?? title), h("p", problem.message, problem.message && advice && ". ", advice));
    });
  };
  return [box, show];
}

export function setPlace(...crumbs) {
  document.title = [...crumbs.map((crumb) => crumb.textContent ?? crumb).slice(-1), "Trainyard"].join(" · ");
  document.getElementById("crumbs").replaceChildren(...crumbs.map((crumb) => h("span", crumb)));
}
