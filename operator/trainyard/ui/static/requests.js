// Asks the server. A failure is thrown as {kind, message}.

export async function ask(address, options) {
  let response;
  try {
    response = await fetch(address, options);
  } catch {
    throw { kind: "stopped", message: "" };
  }
  const answer = await response.json().catch(() => ({ kind: "other", message: `The answer was ${response.status}.` }));
  if (!response.ok) throw answer;
  return answer;
}

/**
 * Ask now, and again every few seconds while the page is visible and the view lasts.
 * Return a function that asks again at once. `seconds` may be a function, and 0 asks no more.
 */
export function follow(signal, address, seconds, onAnswer, onProblem) {
  let timer, latest = 0;
  async function step() {
    const turn = ++latest;
    clearTimeout(timer);
    const [answer, problem] = await ask(address(), { signal }).then((found) => [found], (error) => [null, error]);
    if (signal.aborted || turn !== latest) return;
    onProblem(problem ?? null);
    if (answer) await onAnswer(answer);
    wait(problem ? 5 : typeof seconds === "function" ? seconds() : seconds);
  }
  function wait(pause) {
    if (pause && !signal.aborted) timer = setTimeout(() => (document.hidden ? wait(1) : step()), 1000 * pause);
  }
  signal.addEventListener("abort", () => clearTimeout(timer));
  step();
  return step;
}

/** Return a function that calls `action` once its calls have paused, as at the end of typing. */
export function settled(action, milliseconds = 200) {
  let timer;
  return (...given) => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds, ...given);
  };
}
