// Asking the server, and going to a screen. Whatever asks does so inside `act`.

const [main, working, refusal] = ["main", "#working", "#refusal"].map((name) => document.querySelector(name));
let waiting = 0, screen = new AbortController();

// Every refusal is shown here, on top of the page, until it is pressed or something else is done.
const refuse = (text = "") => (refusal.textContent = text);
refusal.addEventListener("click", () => refuse());
document.addEventListener("keydown", ({ key }) => key === "Escape" && refuse());

// Whatever the last screen waits for is dropped. Returns the signal that ends the next one.
export function leave() {
  screen.abort();
  delete main.dataset.busy;
  return (screen = new AbortController()).signal;
}

// A handler that runs a task, unless the screen is still busy with one.
export const act = (task) => async (...given) => {
  if (main.dataset.busy) return;
  const { signal } = screen;
  main.dataset.busy = true;
  refuse();
  try {
    await task(...given);
  } catch (error) {
    if (!signal.aborted) refuse(error.message);
  }
  if (!signal.aborted) delete main.dataset.busy;
};

function unanswered() {
  throw new Error("No answer came. If duel web is still running, try again.");
}

// A GET, or with a body a POST. A file is sent as it is. No answer reaches a screen that has been left.
export async function ask(path, body) {
  const { signal } = screen;
  const sent = body && { method: "POST", body: body instanceof Blob ? body : JSON.stringify(body) };
  working.hidden = !++waiting;
  try {
    const response = await fetch(`api/${path}`, sent).catch(unanswered);
    const text = await response.text().catch(unanswered);
    signal.throwIfAborted();
    if (response.ok) return JSON.parse(text);
    const isJson = response.headers.get("content-type") === "application/json";
    throw Object.assign(new Error(isJson ? JSON.parse(text).error : text), { status: response.status });
  } finally {
    working.hidden = !--waiting;
  }
}

export const address = (...parts) => `#/${parts.map(encodeURIComponent).join("/")}`;

// At once, where a change of `location.hash` would leave a moment for one more press.
export function goTo(to, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", to);
  dispatchEvent(new Event("hashchange"));
}

// Have the server make a game, and open it in this section.
export async function begin(section, path, body) {
  goTo(address(section, (await ask(path, body)).key));
}
