// Mainspring's floor: squares, couriers, the tracks of a march, and routes that are only planned.

import { h, put, svg } from "../dom.js";
import { WAYS, at, badge, burst, courier, outline, sign, vise } from "./shapes.js";

export function makeFloor(seats) {
  let width, squares, vises; // of the scene's floor
  let standing = []; // the couriers' squares
  const cell = (name) => [squares.indexOf(name) % width, Math.floor(squares.indexOf(name) / width)];
  const centre = (name, aside = 0) => cell(name).map((index) => 100 * index + 50 + aside);
  const edge = (name, gear) => centre(name).map((middle, axis) => middle + 50 * WAYS[gear][axis]);

  function square(name) {
    const [column, row] = cell(name), house = [width - 1, 0].indexOf(column), blocked = vises.includes(name);
    const kind = blocked ? "blocked" : house >= 0 ? `bench.seat-${house}` : (row + column) % 2 ? "odd" : "even";
    return at(centre(name), svg(`g.square.${kind}`,
      svg("rect", { x: -49, y: -49, width: 98, height: 98, rx: 5 }),
      blocked ? vise() : house >= 0 && [svg("path", { d: "M-17-49V49M17-49V49" }), at([0, 0], outline(house), 0.55)]));
  }

  // Ivory's in a line and Coral's in dots, a little apart.
  const track = (step) => [0, 1].map((house) => step.before[house] !== step.after[house] &&
    svg(`polyline.track.seat-${house}`, { points: [step.before, step.after].map((both) => centre(both[house], house ? 9 : -9)) }));

  const tracks = svg("g"), plans = svg("g"), signs = svg("g.past"), burns = svg("g"), notes = h(".notes");
  const badges = [0, 1].map(() => svg("g")), bodies = [0, 1].map(courier);
  const couriers = bodies.map((body, house) => svg("g.mover", svg("g.figure", body, badges[house])));
  const ground = svg("g"), picture = svg("svg", { role: "img" }, ground, tracks, plans, couriers, signs, burns);
  const [ranks, files] = [".ranks", ".files"].map((kind) => h(kind, { "aria-hidden": "true" }));
  const element = h(".floor", h(".benches", [1, 0].map((house) => h(`span.seat-${house}`, `${seats[house]}'s bench`))),
    ranks, h(".tiles", picture), files, notes);

  function lay(floor) {
    ({ width, squares, vises } = floor);
    const height = squares.length / width;
    element.style.setProperty("--columns", width);
    element.style.setProperty("--rows", height);
    picture.setAttribute("viewBox", `0 0 ${100 * width} ${100 * height}`);
    put(ground, squares.map(square));
    put(ranks, squares.filter((_, index) => index % width === 0).map((name) => h("span", name.slice(1))));
    put(files, squares.slice(0, width).map((name) => h("span", name[0])));
  }

  function draw(scene) {
    if (!squares) lay(scene.floor); // a board shows one game, and a game has one floor
    const recent = scene.marching ? scene.march.slice(-1) : scene.march, won = scene.winner !== null;
    couriers.forEach((mover, house) => {
      mover.style.translate = centre(scene.couriers[house]).map((length) => `${length}px`).join(" ");
      put(badges[house], house === (won ? scene.winner : scene.lead) && at([30, -30], badge(won), 0.36));
    });
    put(tracks, scene.march.map(track));
    put(signs, recent.map((step) => at(edge(step.after[step.house], step.gear), sign(step), scene.marching ? 0.56 : 0.34)));
    element.classList.toggle("marching", Boolean(scene.marching));
    for (const body of bodies) delete body.dataset.burns;
    if (scene.marching && recent[0].event === "burn") bodies[recent[0].house].dataset.burns = recent[0].gear;
    standing = scene.couriers;
    const places = seats.map((seat, house) => `${seat} on ${standing[house]}`);
    picture.ariaLabel = `The floor: ${places.join(", ")}. Vises: ${vises.join(", ") || "none"}.`;
  }

  // Each is a move from the server, with its `route`, and how to draw it. A route that stays put has burnt a gear.
  function plan(routes) {
    put(plans, routes.map(({ route, kind, weight = 1, aside = 0 }) => svg(`g.plan.${kind}`, { "--weight": weight },
      svg("polyline", { points: route.map((name) => centre(name, aside)) }),
      kind === "own" && at(centre(route.at(-1)), svg("circle", { r: 11 })))));
    put(burns, routes.filter(({ kind }) => kind === "own").map(({ route, name }) =>
      route.slice(1).map((to, index) => to === route[index] && at(edge(to, name.split(" ")[index]), burst(), 0.36))));
    element.classList.toggle("planning", routes.length > 0);
  }

  function note(entries) {
    couriers.forEach((mover, house) => mover.classList.toggle("noted", entries.some(([name]) => name === standing[house])));
    put(notes, entries.map(([name, content]) =>
      h(".marks", { "--x": cell(name)[0] + 1, "--y": cell(name)[1] + 1 }, h("b.where-to", name), content)));
  }

  return { element, draw, plan, note };
}
