// The buttons that change a job.

import { apiOf, go, pageOf, search } from "./address.js";
import { h } from "./dom.js";
import { problemBox } from "./parts.js";
import { ask } from "./requests.js";

export function actions(job, refresh) {
  const send = (verb, more) => ask(apiOf(job, verb, { uid: job.uid, ...more }), { method: "POST" });
  const button = (label, onclick, kind = "") => h(`button.button${kind}`, { onclick }, label);
  const atOnce = (verb) => send(verb).then(refresh, (problem) => dialog(`Cannot ${verb} ${job.name}`, [problem.message]));

  function scale() {
    const nodes = h("input", { type: "number", min: 1, value: job.wantedNodes, required: true, autofocus: true });
    const words = "An elastic job goes on at the new size. Any other saves, and starts again in new pods.";
    dialog(`Scale ${job.name}`, [words, h("label.field", "Nodes", nodes)], "Scale", () => send("scale", { nodes: nodes.value }).then(refresh));
  }
  const rerun = () =>
    dialog(`Rerun ${job.name}?`, ["A new job with the same spec goes on from this one's checkpoint and artifacts."], "Rerun", () =>
      send("rerun").then(({ name }) => go(pageOf({ namespace: job.namespace, name }))));
  const remove = () =>
    dialog(`Delete ${job.name}?`, ["Its pods stop and go, with their logs. Its checkpoints, artifacts and history stay in storage."], "Delete", () =>
      send("delete").then(() => go(`/${search({ ns: job.namespace })}`)));

  const lives = !job.finished && !job.archived;
  return [
    lives && (job.suspend ? button("Resume", () => atOnce("resume"), ".primary") : button("Suspend", () => atOnce("suspend"))),
    lives && button("Scale", scale),
    (!lives || job.suspend) && button("Rerun", rerun),
    !job.archived && button("Delete", remove, ".danger"),
  ];
}

/** Ask before an action. The dialog stays open if the action fails, and says why. With no action, it only tells. */
function dialog(title, [words, ...fields], verb, act) {
  const [problems, showProblem] = problemBox();
  const confirm = verb && h(`button.button.${verb === "Delete" ? "destructive" : "primary"}`, verb);
  async function onsubmit(event) {
    event.preventDefault();
    confirm.disabled = true;
    await act().then(() => element.close(), showProblem);
    confirm.disabled = false;
  }
  const cancel = h("button.button", { type: "button", onclick: () => element.close() }, verb ? "Cancel" : "Close");
  const form = h("form.stack", { onsubmit }, h("h2", title), h("p", words), fields, problems, h("div.tools", cancel, confirm));
  const element = h("dialog", { "aria-label": title, onclose: () => element.remove() }, form);
  document.body.appendChild(element).showModal();
}
