"""An agent that is called in an encoding that is not its own."""

from dataclasses import replace
from typing import Any

import numpy as np

from duel_core import Agent, Game, InputError, translation
from duel_core.io import inputs
from duel_core.view import VIEW_ENCODING, observe


class _Translated:
    """A policy in `encoding`. It recodes each observation for the agent, and the agent's probabilities back."""

    def __init__(self, game: Game, agent: Agent, encoding: str) -> None:
        self.game = game
        self.agent = agent
        self.outer_encoding = encoding
        if agent.stateful:
            self.initial_state = agent.initial_state

    def __call__(self, observations: Any, masks: np.ndarray, state: Any = None) -> Any:
        game = self.game
        own = game.encoding(self.agent.encoding)
        states, seats = translation.recall(game, observations, self.outer_encoding)
        answer = self.agent(*observe(game, states, seats, own), state)
        probs = answer if state is None else answer[0]
        probs = translation.recode_probs(game, states, seats, probs, own, game.encoding(self.outer_encoding))
        return probs if state is None else (probs, answer[1])


def speaking(game: Game, agent: Agent, encoding: str) -> Agent:
    """Return the same agent, made to observe and act in this encoding when it is called."""
    wanted = inputs.one_of(encoding, (*game.encodings, VIEW_ENCODING), f"{game.name} encoding")
    own = VIEW_ENCODING if agent.encoding == VIEW_ENCODING else game.encoding(agent.encoding).name
    if agent.is_rung or wanted == own:
        return replace(agent, encoding=wanted, game=game)
    if not translation.contains(game, wanted, own):
        raise InputError(
            f"agent {agent.name} observes in the encoding {own}, and {wanted} lacks some of that; "
            f"give its seat the encoding {own}"
        )
    return replace(agent, policy=_Translated(game, agent, wanted), encoding=wanted, greedy=False, original=agent)
