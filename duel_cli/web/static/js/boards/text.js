// Any game, through its text, with a button for each move.

import { button, h, panel, put } from "../dom.js";

export function textBoard(game, names, onMove) {
  const stage = h("pre.plain");
  const choices = h(".choices");
  return {
    stage,
    side: onMove && panel("Moves", choices),
    draw: (scene) => put(stage, scene.text),
    offer(moves) {
      put(choices, moves.map(({ move, name }) => button("", name, () => onMove(name), { "data-move": move })));
      choices.firstChild?.focus({ preventScroll: true });
    },
    advise(probs) {
      for (const choice of choices.children) choice.classList.toggle("primary", choice.dataset.move in probs);
    },
  };
}
