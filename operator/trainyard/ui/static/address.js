// The address holds the whole state of a view, so that every view can be bookmarked and shared.

export const query = () => new URLSearchParams(location.search);

/** Return a query string with these values. A list repeats its name, and an empty value is left out. */
export function search(values, base = "") {
  const found = new URLSearchParams(base);
  for (const [name, value] of Object.entries(values)) {
    found.delete(name);
    [value].flat().filter((item) => item || item === 0).forEach((item) => found.append(name, item));
  }
  return found.size ? `?${found}` : "";
}

/** Change the query, without a new entry in the browser's history. */
export const setQuery = (values) => history.replaceState(null, "", location.pathname + search(values, location.search));

export function go(address) {
  history.pushState(null, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
  scrollTo(0, 0);
}

const path = (job) => `/jobs/${encodeURIComponent(job.namespace)}/${encodeURIComponent(job.name)}`;
const identity = (job) => ({ uid: job.archived && job.uid });

export const pageOf = (job, tab, more) => path(job) + (tab ? `/${tab}` : "") + search({ ...identity(job), ...more });
export const apiOf = (job, verb, more) => `/api${path(job)}/${verb}${search({ ...identity(job), ...more })}`;
export const keyOf = (job) => [job.namespace, job.name, ...(job.archived ? [job.uid] : [])].join("/");
