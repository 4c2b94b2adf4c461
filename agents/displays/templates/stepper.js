// Steps through the game. Each image is a step, and names the move that it belongs to.
const game = document.querySelector("#game");
const steps = [...game.querySelectorAll(".steps > *")];
const stories = [...game.querySelectorAll(".story")];
const list = game.querySelector(".moves");
const moves = [...list.querySelectorAll("button")];
const slider = game.querySelector("input");
const buttons = Object.fromEntries([...game.querySelectorAll("[data-go]")].map((button) => [button.dataset.go, button]));
let now = 0;

function show(step) {
  now = Math.max(0, Math.min(steps.length - 1, step));
  const move = Number(steps[now].dataset.move);
  steps.forEach((each, index) => (each.hidden = index !== now));
  stories.forEach((each, index) => (each.hidden = index !== move));
  stories[move].querySelectorAll("li").forEach((line, index) => {
    line.classList.toggle("ahead", index >= Number(steps[now].dataset.told));
  });
  moves.forEach((each, index) => each.setAttribute("aria-current", index === move));
  slider.value = now;
  buttons.first.disabled = buttons.back.disabled = now === 0;
  buttons.next.disabled = buttons.last.disabled = now === steps.length - 1;
  list.scrollTop = moves[move].offsetTop - (list.clientHeight - moves[move].offsetHeight) / 2;
}

const targets = { first: () => 0, back: () => now - 1, next: () => now + 1, last: () => steps.length - 1 };
for (const [name, button] of Object.entries(buttons)) button.onclick = () => show(targets[name]());
moves.forEach((button, move) => {
  button.onclick = () => show(steps.findIndex((step) => Number(step.dataset.move) === move));
});
slider.oninput = () => show(Number(slider.value));
document.addEventListener("keydown", (event) => {
  const name = { ArrowLeft: "back", ArrowRight: "next" }[event.key];
  if (!name || event.altKey || event.ctrlKey || event.metaKey || event.target.matches(".scroll")) return;
  event.preventDefault();
  show(targets[name]());
});
show(0);
