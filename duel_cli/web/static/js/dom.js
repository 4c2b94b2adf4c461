// Making elements. A string always becomes text, never markup, so a name is shown as it was typed.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return put(element, children);
}

// Replace an element's children. Lists are flattened, and `false` and `null` are left out.
// The focus is never lost by this: it passes to the new element of the same id, or else to the nearest that holds both.
export function put(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement;
  element.replaceChildren(...children.flat(Infinity).filter((child) => child !== false && child != null));
  if (focused && !focused.isConnected) {
    ((focused.id && document.getElementById(focused.id)) || element.closest("[tabindex]")).focus({ preventScroll: true });
  }
  return element;
}

const maker = (create) => (selector, ...rest) => {
  const [tag, ...classes] = selector.split(".");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  const element = fill(create(tag || "div"), attributes, rest);
  element.classList.add(...classes);
  return element;
};

// As in h("button.primary", { onclick }, "Play"). The attributes may be left out.
export const h = maker((tag) => document.createElement(tag));
export const svg = maker((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));

export const button = (kind, label, onclick, more) => h(`button${kind}`, { type: "button", onclick, ...more }, label);
export const panel = (title, ...children) => h("section.panel", h("h2.caption", title), children);
export const paragraphs = (text) => text.split(/\n+/).map((line) => h("p", line));
const capital = (text) => text[0].toUpperCase() + text.slice(1);

// A game's name, and after it, smaller, any rules that differ from its preset's.
export const titled = ({ name, title }) => [capital(name), h("small.options", title.slice(name.length))];

export function select(label, names, { chosen, onchange, id }) {
  const options = names.map((name) => h("option", { value: name, selected: name === chosen }, name));
  const field = h("select", { id, onchange: () => onchange(field.value) }, options);
  return Object.assign(h("label.field", h("span.caption", label), field), { value: () => field.value });
}

// Keys that are meant for the whole screen, and not for a list, a slider or the browser.
export function onKeys(signal, handle) {
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select, [type=range]")) return;
    if (handle(event)) event.preventDefault();
  }, { signal });
}
