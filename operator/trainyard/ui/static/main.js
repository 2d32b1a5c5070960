// Shows the view that the address names.

import { go } from "./address.js";
import { compareView } from "./compare.js";
import { jobView } from "./job.js";
import { listView } from "./list.js";

const view = document.getElementById("view");
let leaving, shownAddress;

function route() {
  const [, section, namespace, name, tab] = location.pathname.split("/").map(decodeURIComponent);
  const fromTabs = document.activeElement.closest(".tabs");
  leaving?.abort();
  const { signal } = (leaving = new AbortController());
  const content = section === "jobs" ? jobView(signal, namespace, name, tab) : section ? compareView(signal) : listView(signal);
  view.replaceChildren(content);
  if (shownAddress) ((fromTabs && view.querySelector(".tabs [aria-current]")) || view).focus({ preventScroll: true });
  shownAddress = location.href;
}

addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  if (!link || link.hasAttribute("download") || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.hash) view.focus();
  else go(link.href);
});
addEventListener("keydown", (event) => {
  const field = view.querySelector("input[type=search]");
  if (event.key !== "/" || !field || event.target.matches("input")) return;
  event.preventDefault();
  field.focus();
});
addEventListener("popstate", route);
route();
