"""The only door out of a state: a seat's view, and its encodings as observations."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from duel_core.compiled import loops
from duel_core.compiled.functions import MAX_ACTIONS
from duel_core.compiled.kernels import bound
from duel_core.io import inputs, stored

if TYPE_CHECKING:
    from duel_core.game import Game

VIEW_ENCODING = "view"  # an agent that names this encoding is handed views, and answers with moves


@dataclass(frozen=True)
class View:
    """All that one seat may know of a game. It is immutable, and a notebook shows it as a board."""

    def to_dict(self) -> dict[str, Any]:
        """The view as plain JSON data."""
        return json.loads(json.dumps(asdict(self)))

    def _repr_html_(self) -> str | None:
        kind, options = vars(self).get("_rules", (None, None))  # a view that was made by hand has none
        return kind.create(options).guide().html(self) if kind else None


@dataclass(frozen=True)
class Encoding:
    """How a seat observes and acts. `layout` names the parts of the observation, and `shapes` has their shapes."""

    name: str
    index: int  # its number in compiled code
    actions: int
    layout: Mapping[str, slice]
    signed: tuple[str, ...] = ()  # the parts that run from -1 to 1, not from 0
    keyed: bool = False  # whether the game's `key` serves it
    span: tuple[float, float] = (0.0, 1.0)  # the least and the greatest number in the other parts
    shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # a part that is left out is flat

    def __post_init__(self) -> None:
        inputs.whole_number(self.actions, f"the number of actions in the encoding {self.name}", 1, MAX_ACTIONS)
        shapes: dict[str, tuple[int, ...]] = {name: (part.stop - part.start,) for name, part in self.layout.items()}
        for name, shape in self.shapes.items():
            if len(shape) == 1:
                continue
            name = inputs.one_of(name, self.layout, f"part of the encoding {self.name}")
            if math.prod(shape) != shapes[name][0]:
                raise inputs.InputError(f"the part {name} has {shapes[name][0]} numbers, and so not the shape {shape}")
            shapes[name] = tuple(shape)
        object.__setattr__(self, "shapes", shapes)

    @property
    def size(self) -> int:
        return max(part.stop for part in self.layout.values())


def lay_out(**sizes: int) -> dict[str, slice]:
    """Named slices of these sizes, one after another."""
    stops = np.cumsum(list(sizes.values())).tolist()
    return {name: slice(stop - size, stop) for (name, size), stop in zip(sizes.items(), stops, strict=True)}


def observe(
    game: "Game", states: np.ndarray, seats: np.ndarray, encoding: Encoding, chosen: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Fresh arrays of observations and boolean masks, for all states or the chosen ones."""
    chosen = np.arange(len(states)) if chosen is None else chosen
    observations = np.empty((len(chosen), encoding.size), np.float32)
    masks = np.empty((len(chosen), encoding.actions), np.bool_)
    write = bound(loops.observe, game.functions)
    write(game.rules, states, chosen, seats, encoding.index, observations, masks.view(np.int8))
    return observations, masks


def view_of(game: "Game", states: np.ndarray, index: int, seat: int | None) -> View:
    """A seat's view of one of the states, or with no seat a spectator's."""
    secret = 0 if seat is None else bound(loops.secret, game.functions)(states, index, seat)
    view = game.view(states[index]["board"], seat, secret)
    vars(view)["_rules"] = type(game), game._options  # for a notebook; not the game, which a policy must not reach
    return view


def as_view(game: "Game", view: View | Mapping[str, Any]) -> View:
    """A view, from a view or its dict."""
    if isinstance(view, View):
        return view
    if isinstance(view, Mapping) and view.get("winner") is not None:  # a finished game cannot be posed
        return stored.convert(dict(view), type(view_of(game, game.opening(), 0, None)), "the view")
    state, seat = game.state_of(view), view.get("seat")
    return view_of(game, state, 0, None if seat is None else inputs.whole_number(seat, "seat", 0, 1))
