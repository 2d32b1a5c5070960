// Builds the page's elements. A text only ever becomes a text node, so nothing that a job wrote is read as markup.

/** Return an element. `tag` may carry classes, as in "div.card". The attributes may be left out. */
export function h(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  if (classes.length) element.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key === "vars") Object.entries(value).forEach(([name, to]) => element.style.setProperty(`--${name}`, to));
    else if (value !== false && value != null) element.setAttribute(key, value === true ? "" : value);
  }
  element.append(...nodes(children));
  return element;
}

const nodes = (children) => children.flat(Infinity).filter((child) => child || child === 0);
const shown = new WeakMap();
const FOCUSABLE = "a, button, input, select, summary, [tabindex]";

/** Fill an element anew, but only if its data has changed. The keyboard's focus and open details stay. */
export function fill(element, data, render) {
  const key = JSON.stringify(data);
  if (shown.get(element) === key) return;
  shown.set(element, key);
  const focused = [...element.querySelectorAll(FOCUSABLE)].indexOf(document.activeElement);
  const open = [...element.querySelectorAll("details")].map((details) => details.open);
  element.replaceChildren(...nodes([render(data)]));
  element.querySelectorAll("details").forEach((details, index) => (details.open = open[index] ?? details.open));
  element.querySelectorAll(FOCUSABLE)[focused]?.focus({ preventScroll: true });
}

/** Make a list's children match `items`. Only those whose data has changed are drawn again. */
export function fillList(list, items, keyOf, make, render) {
  const old = new Map([...list.children].map((child) => [child.dataset.key, child]));
  const wanted = items.map((item) => {
    const child = old.get(keyOf(item)) ?? make(item);
    old.delete((child.dataset.key = keyOf(item)));
    fill(child, item, render);
    return child;
  });
  old.forEach((child) => child.remove());
  let next = list.firstElementChild;
  for (const child of wanted) {
    if (child === next) next = next.nextElementSibling;
    else list.insertBefore(child, next);
  }
}
