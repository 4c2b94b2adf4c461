// What this browser remembers: the lessons that are done, and the lobbies' choices.

export const recall = (name) => localStorage.getItem(`duel ${name}`);
export const remember = (name, value) => localStorage.setItem(`duel ${name}`, value);

// The last choice under this name, if it is still among the values, and the way to keep the next.
export function choice(name, values, usual = values[0]) {
  return { chosen: values.includes(recall(name)) ? recall(name) : usual, onchange: (value) => remember(name, value) };
}
