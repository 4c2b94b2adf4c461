// Sorts: the case, both sticks, and what each pair is worth.

import { h, put } from "../dom.js";
import { marks } from "../figures.js";

const DARK = "?", GONE = ".";

function makePlace(place, onMove) {
  const letter = h("span.front"), notes = h("span.marks");
  // A press on the sort that is turned is the second half of a double tap.
  const onclick = () => element.dataset.state !== "turned" && onMove(String(place));
  const pressable = onMove && { type: "button", tabindex: place ? -1 : 0, onclick };
  const element = h(onMove ? "button.place" : ".place", { role: !onMove && "img", "data-place": place, ...pressable },
    h("span.number", place), h("span.holder", h("span.sort", h("span.back", DARK), letter)), notes);
  function draw(face, turned) {
    const state = face === DARK ? "dark" : face === GONE ? "claimed" : turned ? "turned" : "marked";
    const shown = face !== DARK && face !== GONE;
    if (shown || face === DARK) put(letter, shown && face); // a claimed sort keeps its letter as it leaves
    element.dataset.state = state;
    element.ariaLabel = `Place ${place}: ${state}${shown ? ` ${face}` : ""}`;
  }
  return Object.assign(element, { draw, notes });
}

// A seat's points, along a rule as long as all the points, with a notch at half of them.
function stick(seat, name, scene, total) {
  const sign = scene.winner === seat ? "★" : scene.mover === seat && "▶\ufe0e";
  return h(`.panel.stick.seat-${seat}`, { "data-active": Boolean(sign) },
    h(".holder-name", sign && h("span.sign", { role: "img", "aria-label": sign === "★" ? "Winner" : "To move" }, sign),
      h("span.name", { title: name }, name), h("strong", scene.sticks[seat])),
    h(".rule", { "--points": scene.sticks[seat], "--total": total, "data-solid": total > 60 }, h("i")));
}

function pair(letter, worth, claimed) {
  return h("li", { "data-claimed": claimed, "aria-label": `${letter}: ${worth}${claimed ? ", claimed" : ""}` },
    h("b", letter), h("span", worth));
}

function typingForm(onMove) {
  const field = h("input", { inputmode: "numeric", autocomplete: "off", maxlength: 20 });
  const onsubmit = (event) => {
    event.preventDefault();
    if (field.value) onMove(field.value);
    field.value = "";
  };
  return h("form.typing.with-mouse", { onsubmit }, h("label", "Press a sort, or type its number and Enter", field));
}

export function sortsBoard({ layout: { columns, worths } }, names, onMove) {
  const letters = Object.keys(worths), total = letters.reduce((sum, letter) => sum + worths[letter], 0);
  const places = Array.from({ length: 2 * letters.length }, (_, place) => makePlace(place, onMove));
  const grid = h(".case", { role: "group", "aria-label": "The case" }, places);
  const form = onMove && typingForm(onMove);
  const sticks = h(".sticks"), pairs = h("ul.pairs", { "aria-label": "Pairs and their worths" });
  const flag = (name, test) => places.forEach((element, place) => element.classList.toggle(name, test(place)));

  // One stop for the Tab key, and the arrows within it.
  grid.addEventListener("focusin", ({ target }) => places.forEach((each) => (each.tabIndex = each === target ? 0 : -1)));
  function key(event) {
    const stride = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    const from = places.indexOf(document.activeElement);
    if (stride) (from < 0 ? places.find((each) => !each.tabIndex) : places[from + stride])?.focus();
    else if (/^\d$/.test(event.key)) {
      form.classList.remove("with-mouse"); // so this touch screen has a keyboard
      form.querySelector("input").focus({ preventScroll: true });
    }
    return Boolean(stride);
  }

  return {
    stage: h(".sorts", { "--columns": columns, "--rows": Math.ceil(places.length / columns) }, grid, form),
    side: [sticks, pairs],
    key,
    legend: "The framed place was played. One dark sort is as good as another.",
    label: (name) => `place ${name}`,
    draw(scene) {
      places.forEach((element, place) => element.draw(scene.case[place], [scene.turned, scene.second].includes(place)));
      put(sticks, names.map((name, seat) => stick(seat, name, scene, total)));
      put(pairs, letters.map((letter) => pair(letter, worths[letter], scene.claimed.includes(letter))));
    },
    offer(moves) {
      places.forEach((element, place) => (element.ariaDisabled = !moves.some(({ move }) => move === place)));
      flag("advised", () => false);
    },
    advise: (probs) => flag("advised", (place) => place in probs),
    annotate({ moves, played }) {
      grid.classList.add("annotated");
      for (const element of places) put(element.notes);
      for (const entry of moves) put(places[entry.move].notes, marks(entry));
      flag("played", (place) => place === played);
    },
    spotlight: (entry) => flag("advised", (place) => place === entry?.move),
  };
}
