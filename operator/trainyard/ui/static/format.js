// Numbers and times as text.

export const count = (value) => value?.toLocaleString("en-US");
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (value) => (value == null ? null : `${Math.round(value)}%`);

/** Shorten a number that a program reported as text. Any other text stays as it is. */
export function metric(text) {
  const value = Number(text);
  return !text?.trim() || !Number.isFinite(value) || Number.isInteger(value) ? text : String(Number(value.toPrecision(4)));
}

export function duration(seconds) {
  const whole = Math.max(0, Math.round(seconds));
  const parts = [[Math.floor(whole / 86400), "d"], [Math.floor(whole / 3600) % 24, "h"], [Math.floor(whole / 60) % 60, "m"], [whole % 60, "s"]];
  const first = parts.findIndex(([value]) => value);
  return first < 0 ? "under 1s" : parts.slice(first, first + 2).filter(([value]) => value).map((part) => part.join("")).join(" ");
}

export function age(time) {
  const seconds = Date.now() / 1000 - time;
  return seconds < 60 ? "just now" : `${duration(seconds).split(" ")[0]} ago`;
}

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
export const clock = (time) => CLOCK.format(time * 1000);
export const moment = (time) => `${DAY.format(time * 1000)}, ${clock(time)}`;

export function bytes(size) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, size)) / 10));
  return `${(size / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}
