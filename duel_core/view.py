"""The only door out of a state: a seat's view, and its encodings as observations."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from duel_core.compiled import loops
from duel_core.compiled.functions import MAX_ACTIONS, bound
from duel_core.io import inputs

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
        if "_rules" not in vars(self):  # the view was made by hand
            return None
        game_class, options = vars(self)["_rules"]
        return game_class.create(options).guide().html(self)


@dataclass(frozen=True)
class Encoding:
    """How a seat observes and acts.

    Attributes:
        name: What the option `encoding` calls it.
        index: Its number in compiled code.
        actions: How many there are.
        layout: The slice of the observation that each named part takes, as `lay_out` gives them.
        signed: The parts that run from -1 to 1, and not from 0.
        has_key: Whether the game's function `key` numbers its observations, so that a network's answers can be cached.
        span: The least and the greatest number in the other parts.
        shapes: The shape of each part. One that is left out is flat.
    """

    name: str
    index: int
    actions: int
    layout: Mapping[str, slice]
    signed: tuple[str, ...] = ()
    has_key: bool = False
    span: tuple[float, float] = (0.0, 1.0)
    shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)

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
        """The length of an observation."""
        return max(part.stop for part in self.layout.values())


def lay_out(**sizes: int) -> dict[str, slice]:
    """An observation's layout: a slice for each part, one after another.

    Args:
        **sizes: The length of each part, by name.
    """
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
