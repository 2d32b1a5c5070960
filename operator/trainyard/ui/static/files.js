// A job's checkpoints, output and artifacts, to download.

import { apiOf } from "./address.js";
import { fill, h } from "./dom.js";
import * as format from "./format.js";
import { card, dash, empty, loading, problemBox, table } from "./parts.js";
import { follow } from "./requests.js";

export function filesTab(signal, job) {
  const body = h("div.stack", loading("the files"));
  const [problems, showProblem] = problemBox(body);
  const link = (what, more) => h("td.end", h("a", { href: apiOf(job, "download", more), download: "", "aria-label": `Download ${what}` }, "Download"));
  const checkpoint = ({ step, bytes, parts, job: writer, problem }) =>
    h("tr", h("td", format.count(step)), h("td", bytes == null ? dash() : format.bytes(bytes)), h("td", problem ?? Object.keys(parts).join(", ")), h("td", writer), link(`step ${step}`, { kind: "checkpoint", step }));
  const artifact = ({ path, bytes }) => h("tr", h("td.path", path), h("td", format.bytes(bytes)), link(path, { kind: "artifact", path }));

  const render = ({ checkpoints, artifacts, omitted, output, problems }) => [
    problems.map((message) => h("div.notice.bad", h("strong", "Storage cannot be read from this machine"), h("p", message))),
    output && card("The final model", table(["Where", ""], h("tr", h("td.path", output), link("the final model", { kind: "output" })))),
    card("Checkpoints", checkpoints.length ? table(["Step", "Size", "Parts", "Written by", ""], checkpoints.map(checkpoint))
      : empty("No checkpoints", "A job saves them to the place that ", h("code", "--checkpoint"), " names.")),
    card("Artifacts", artifacts.length ? table(["File", "Size", ""], artifacts.map(artifact)) : empty("No artifacts", "A job keeps the folders that ", h("code", "--artifacts"), " names."),
      omitted > 0 && h("p.state", `${format.count(omitted)} more are not listed. Fetch them all: `, h("code", `trainyard get ${job.name} -n ${job.namespace}`))),
  ];
  follow(signal, () => apiOf(job, "files"), 15, (answer) => fill(body, answer, render), showProblem);
  return [h("div.stack", problems, body), () => {}];
}
