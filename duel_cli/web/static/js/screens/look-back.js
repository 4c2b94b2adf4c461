// The end of a game: what each of the person's moves cost, and the replay.

import { address, ask } from "../api.js";
import { h, paragraphs } from "../dom.js";
import { scaleOf } from "../figures.js";

// Pointing at a move puts its position on the board, in place of the `last` scene.
export async function lookBack(key, game, board, last) {
  const { heading, number: worst, verdict, moves } = await ask(`games/${key}/look-back`);
  const scale = scaleOf(game), most = Math.max(0.1, ...moves.map(({ cost }) => cost));
  const show = (entry) => () => {
    board.draw(entry?.scene ?? last);
    board.spotlight(entry);
  };
  const row = (entry) => {
    const { number, wind, name, cost } = entry, on = show(entry), off = show(null);
    const link = { href: address("inside", key, number - 1), "aria-current": number === worst && "true" };
    return h("li", h("a", { ...link, onpointermove: on, onfocus: on, onpointerleave: off, onblur: off },
      h("span.count", wind ? `wind ${wind}` : `move ${number}`), h("span", board.label(name)),
      h("span.meter.agent", { "--share": cost / most, "data-none": !cost }, h("span.track", h("i")), h("b", scale.cost(cost)))));
  };
  const costs = h("ol.costs", moves.map(row));
  setTimeout(() => (costs.scrollTop = (costs.querySelector("[aria-current]")?.offsetTop ?? 0) - costs.clientHeight / 2));
  return h("section.panel.look-back",
    h("h2", heading), verdict && paragraphs(verdict),
    moves.length > 0 && [
      h("h3.caption", `What your ${moves.length > 1 ? `${moves.length} moves` : "move"} cost`),
      h("p.keys", `In ${scale.unit}.`, h("span.with-mouse", " Point at one to see it on the board.")),
      costs,
    ],
    h(".pair",
      h("a.button.primary", { href: address("inside", key, (worst ?? 1) - 1) }, "Look inside"),
      h("a.button", { href: `api/games/${key}/replay`, download: `duel-${key.slice(0, 6)}.json` }, "Download replay")));
}
