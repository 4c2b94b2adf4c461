// The address says which screen to show, so a reload keeps it. A screen is an element, which may have `opened()`.

import { act, leave } from "./api.js";
import { h, put } from "./dom.js";
import { gameScreen } from "./screens/game.js";
import { insideScreen } from "./screens/inside.js";
import { insideLobby, learnLobby, playLobby } from "./screens/lobbies.js";

const SECTIONS = {
  play: [playLobby, gameScreen],
  learn: [learnLobby, gameScreen],
  inside: [insideLobby, insideScreen],
};
const main = document.querySelector("main");

const show = act(async (signal) => {
  const [asked, ...rest] = location.hash.split("/").slice(1);
  const section = Object.hasOwn(SECTIONS, asked) ? asked : "play";
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
  let screen;
  try {
    screen = await SECTIONS[section][rest.length ? 1 : 0](signal, ...rest.map(decodeURIComponent));
  } catch (error) {
    screen = h(".lost", h("h1", "Nothing to show"), h("p", error.message),
      h("a.button.primary", { href: rest.length ? `#/${section}` : "./" }, "Start again"));
  }
  if (signal.aborted) return;
  put(main, screen);
  document.title = `${main.querySelector("h1").textContent} · duel`;
  if (!screen.contains(document.activeElement)) {
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  await screen.opened?.();
});

// The second half of a double click is not meant for whatever has replaced the first half's target.
let pressed = main;
document.addEventListener("click", (event) => {
  if (event.detail < 2 || pressed.isConnected) return (pressed = event.target);
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });

addEventListener("hashchange", () => show(leave()));
show(leave());
