// Choosing three gears. Nothing is sent until the person lets go.

import { button, h, put } from "../dom.js";
import { arrow, cog, icon } from "./shapes.js";

const KEYS = { u: "up", d: "down", l: "left", r: "right" };
const CONTROLS = "a, button:not([aria-disabled=true])";

// `onChange` is given the gears that are wound so far, up to the first gap.
export function makeWinder(onMove, onChange) {
  let gears = [null, null, null], open = false;
  const slots = gears.map((_, index) => button(".slot", null, () => set(index, null)));
  const ways = ["left", "up", "down", "right"].map((gear) =>
    button(".way", [icon(arrow(gear)), gear], () => wind(gear), { "data-gear": gear }));
  const ready = () => open && !gears.includes(null), letGo = () => ready() && onMove(gears.join(" "));
  const release = button(".primary.release", "Let go", letGo);

  function show() {
    const next = gears.indexOf(null);
    slots.forEach((slot, index) => {
      const gear = gears[index];
      put(slot, icon(cog(43), gear && arrow(gear)), !gear && h("span", index + 1));
      slot.ariaLabel = `Gear ${index + 1}: ${gear ? `${gear}. Press to take it back` : "not wound"}`;
      slot.dataset.state = gear ? "wound" : open && index === next ? "next" : "empty";
      slot.ariaDisabled = !open || !gear;
    });
    for (const way of ways) way.ariaDisabled = !open || next < 0;
    release.ariaDisabled = !ready();
    onChange(open ? gears.slice(0, next < 0 ? 3 : next) : []);
  }

  function set(index, gear) {
    if (!open || index < 0) return;
    gears[index] = gear;
    show();
  }
  const wind = (gear) => set(gears.indexOf(null), gear);

  const element = h("section.panel", { "aria-label": "Your gears", tabindex: -1 },
    h(".winder", h(".slots", slots), release, h(".ways", ways)),
    h("p.keys", "Press a gear to take it back.",
      h("span.with-mouse", " Or use the keys: arrows wind, Backspace takes back, and Enter lets go.")));

  return {
    element,
    // The gears stay in sight while they run.
    open(opened) {
      if ((open = opened)) gears = [null, null, null];
      show();
    },
    // Winding by key brings the focus here, so Enter lets go and Space parts typed words. On a control, they press it.
    key({ key, target }) {
      const gear = key.startsWith("Arrow") ? key.slice(5).toLowerCase() : KEYS[key.toLowerCase()];
      if (gear) element.focus({ preventScroll: true });
      if (gear) wind(gear);
      else if (key === "Backspace") set(gears.findLastIndex(Boolean), null);
      else if (key === "Enter" && ready() && !target.matches(CONTROLS)) letGo();
      else return key === " " && target === element;
      return open;
    },
  };
}
