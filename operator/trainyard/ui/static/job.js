// One job: its heading and tabs. Each tab has a file of its own.

import { actions } from "./actions.js";
import { apiOf, pageOf, query, search } from "./address.js";
import { fill, h } from "./dom.js";
import { filesTab } from "./files.js";
import { logTab } from "./log.js";
import { overviewTab } from "./overview.js";
import { loading, pill, problemBox, setPlace } from "./parts.js";
import { follow } from "./requests.js";

function specTab(signal, job) {
  const text = h("pre.code", { tabindex: 0 });
  follow(signal, () => apiOf(job, "spec"), 10, (answer) => fill(text, answer.text, String), () => {});
  return [h("section.card.flush", text), () => {}];
}

const TABS = { "": ["Overview", overviewTab], log: ["Log", logTab], files: ["Files", filesTab], spec: ["Spec", specTab] };

export function jobView(signal, namespace, name, tab = "") {
  const job = { namespace, name, uid: query().get("uid"), archived: query().has("uid") };
  setPlace(h("a", { href: "/" }, "Jobs"), h("a", { href: `/${search({ ns: namespace })}` }, namespace), name);
  const [phase, buttons, message, content] = ["span", "div.tools", "p.lead", "div.stack"].map((tag) => h(tag));
  const [problems, showProblem] = problemBox(content);
  content.append(loading(name));
  let update, isOver;

  function show(found) {
    isOver = found.finished || found.archived;
    fill(phase, found.phase, pill);
    fill(message, [found.reason, found.message], () => [h("b", found.reason), " ", found.message, found.archived && " Only the store remembers this job."]);
    const { uid, finished, archived, suspend, wantedNodes } = found;
    fill(buttons, { namespace, name, uid, finished, archived, suspend, wantedNodes }, (state) => actions(state, refresh));
    if (!update) {
      const [body, onChange] = (TABS[tab] ?? TABS[""])[1](signal, job, found);
      content.replaceChildren(body);
      update = onChange;
    }
    update(found);
  }

  const refresh = follow(signal, () => apiOf(job, "overview"), () => (isOver ? 15 : 2), show, showProblem);
  const link = (key) => h("a", { href: pageOf(job, key), "aria-current": key === tab && "page" }, TABS[key][0]);
  return h("div.stack", h("div", h("div.heading", h("h1", name, phase), buttons), message), h("nav.tabs", { "aria-label": "Parts of the job" }, Object.keys(TABS).map(link)), problems, content);
}
