// A game or a lesson in play. The server sends frames, and this shows them one after another.

import { act, address, ask, begin } from "../api.js";
import { makeBoard } from "../boards/index.js";
import { button, h, onKeys, panel, paragraphs, put, titled } from "../dom.js";
import { result } from "../figures.js";
import { remember } from "../memory.js";
import { lookBack } from "./look-back.js";

const REFUSED = 400, MOVED_ON = 409, FAILED = 500;

const pace = () => Number(getComputedStyle(document.documentElement).getPropertyValue("--pace"));
const pause = (time) => new Promise((resolve) => setTimeout(resolve, time));

function onward({ course: game, number, count, stronger }) {
  if (number < count) return button(".primary", "Next lesson", act(() => begin("learn", "lessons", { game, number: number + 1 })));
  if (stronger) return button(".primary", "Face a stronger rival", act(() => begin("play", "games", { game, rival: stronger })));
  return h("a.button.primary", { href: "#/play" }, "Choose a rival");
}

function lessonCard(lesson) {
  const { course, number, count, title, text, moral } = lesson;
  const next = onward(lesson);
  const dots = Array.from({ length: count }, (_, index) => h("i", { "data-reached": index < number }));
  const element = h("section.lesson",
    h("header", h("p.caption", `Lesson ${number} of ${count}`), h("h1", title), h(".dots", dots)),
    h(".task", paragraphs(text)), h(".moral", h("p", { id: "moral" }, moral), next));
  next.setAttribute("aria-describedby", "moral");
  function pass() {
    remember(`${course} ${number}`, "done");
    element.classList.add("passed");
    next.focus({ preventScroll: true });
    element.scrollIntoView({ block: "nearest" });
  }
  return { element, pass };
}

function rulesDialog(game) {
  return h("dialog.panel", { "aria-label": "The rules" }, h("h2", "The rules"), paragraphs(game.rules),
    h("form", { method: "dialog" }, h("button.primary", "Close")));
}

export async function gameScreen(signal, key) {
  let state = await ask(`games/${key}`);
  let shown = 0, hurried = false;
  const { game, names, seat, lesson } = state;
  const status = h("p.status", { role: "status", tabindex: -1 }), advice = h("p.advice", { role: "status" }), ending = h(".ending");
  const log = h("ol.log", { role: "log", tabindex: 0, "aria-label": "What happened" });
  const card = lesson && lessonCard(lesson), rules = rulesDialog(game);
  remember("game", lesson?.course ?? game.name);

  const catchUp = async () => resume(await ask(`games/${key}`));

  // About the position on the screen. If the game is further on, the screen catches up before it says so.
  async function askHere(path, body) {
    try {
      return await ask(`games/${key}/${path}`, { ...body, seen: shown });
    } catch (error) {
      if (error.status === MOVED_ON) await catchUp();
      throw error;
    }
  }

  const move = act(async (typed) => {
    if (!state.prompt) return;
    try {
      state = await askHere("moves", { typed });
    } catch (error) {
      if (error.status === REFUSED) board.offer(state.moves); // afresh, so that it is not sent again
      if (error.status < FAILED || signal.aborted) throw error;
      // No proper answer came, yet the move may have been made. If it was, the game goes on as usual.
      const found = await ask(`games/${key}`);
      if (found.frames.length === shown) throw error;
      state = found;
    }
    await playOut();
  });
  const board = makeBoard(game, names, move);
  const advise = act(async () => {
    if (!state.prompt || !state.hints) return;
    const { text, probs } = await askHere("hint");
    put(advice, text).scrollIntoView({ block: "nearest" });
    board.advise(probs);
  });
  const hint = button("", "Hint", advise, { hidden: !state.hints });

  function setStatus(text, kind) {
    put(status, text).dataset.kind = kind;
    hint.ariaDisabled = kind !== "asking";
  }

  function showFrame() {
    const frame = state.frames[shown++];
    board.draw(frame);
    log.append(...frame.told.map((line) => h("li", line)));
    log.scrollTop = log.scrollHeight;
    return frame;
  }

  async function playOut() {
    put(advice);
    board.offer([]);
    setStatus("Playing…", "waiting");
    for (hurried = false; shown < state.frames.length; signal.throwIfAborted()) {
      const { told, second } = showFrame();
      if (shown < state.frames.length && !hurried && told.length) await pause((second == null ? 1 : 1.5) * pace());
    }
    board.offer(state.moves);
    if (state.prompt) return setStatus(`Your ${state.prompt}`, "asking");
    if (state.failure) {
      setStatus("No move came", "waiting");
      return put(advice, state.failure, " ", button(".quiet", "Ask it again", act(catchUp))).scrollIntoView({ block: "nearest" });
    }
    setStatus(state.winner === null ? "Lesson done" : result(state.winner, names), "over");
    status.focus({ preventScroll: true }); // the controls are gone
    card?.pass();
    if (!lesson?.posed) await showEnding();
  }

  async function showEnding() {
    try {
      put(ending, await lookBack(key, game, board, state.frames.at(-1)));
    } catch (error) {
      put(ending, button("", "Look back", act(showEnding)));
      throw error;
    }
  }

  // What was played before this tab asked is not acted out.
  function resume(found) {
    state = found;
    while (shown < state.old) showFrame();
    return playOut();
  }

  onKeys(signal, (event) => {
    if (rules.open) return false;
    if (event.target === log && event.key.startsWith("Arrow")) return false; // they scroll it
    hurried ||= event.key === "Escape";
    return event.key === "?" ? advise() : state.prompt && board.key(event);
  });

  const screen = h(`.screen.for-${game.layout.board}${lesson ? ".with-lesson" : ""}`, card?.element,
    h(".columns",
      h(".stage", !lesson && h("header.heading", h("h1", titled(game)), h("p", "against ", h("b", names[1 - seat]))), board.stage),
      h("aside",
        h(".toolbar", status, hint, button("", "Rules", () => rules.showModal())), advice, ending, board.side,
        h("section.panel.told", h("h2.caption", "What happened"), log),
        h("a.quiet", { href: address(lesson ? "learn" : "play") }, lesson ? "All lessons" : "New game"))),
    rules);
  return Object.assign(screen, { opened: () => resume(state) });
}
