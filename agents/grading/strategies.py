"""An agent's strategy: its answers at every decision that it could face."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from threading import Lock
from typing import Any, Self

import numpy as np
from threadpoolctl import ThreadpoolController

from agents.grading.progress import progress_bar, tracked
from agents.loading.onnx_policy import OnnxPolicy
from agents.network import Network
from agents.results.scores import Scale
from duel_core import Agent, InputError
from duel_core.compiled.jit import kernel
from duel_core.engine import threads
from duel_core.grader import Grader, Strategy
from duel_core.io import memory
from duel_core.solution import tidy
from duel_core.view import VIEW_ENCODING, observe

THREADS = 2  # each one more holds a pass's memory too
CHUNK = 4096  # decisions in a call to a policy
PROBES = 512  # decisions that a policy is asked about twice, to see that it answers alike
SMALLER = "use smaller rules, or sampled matches alone (--no-exact, or exact=False)"


def members_of(agent: Agent) -> list[tuple[Agent, float]]:
    """Whom a game may draw, with what chance. Any agent but a mixture is its own one member."""
    return [(member, weight) for member, weight in agent.members or [(agent, 1.0)] if weight]


def is_costly(agent: Agent) -> bool:
    return any(getattr(member.policy, "costly", False) for member, _ in members_of(agent))


def _shown(grader: Grader, agent: Agent, decisions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if (encoding := grader.game.encoding(agent.encoding)).name == grader.encoding.name:
        return grader.observe(decisions)
    return observe(grader.game, *grader.states(decisions), encoding)


def why_not_exact(grader: Grader, agent: Agent) -> str | None:
    """What stops an agent, or a member of a mixture, from being asked about every decision; or None."""
    if agent.policy is None:
        return None
    if is_costly(agent):
        return "its answers are costly"
    if agent.members:
        reasons = ((member.name, why_not_exact(grader, member)) for member, _ in members_of(agent))
        return next((f"of its member {name}, {reason}" for name, reason in reasons if reason), None)
    if agent.stateful:
        return "it has memory"
    if agent.encoding == VIEW_ENCODING:
        return "it reads views, which are too many to enumerate"
    if (encoding := grader.game.encoding(agent.encoding).name) not in (grader.encoding.name, *grader.other_encodings):
        cure = f"for an exact grade, train with the encoding {grader.encoding.name}"
        return f"the {encoding} encoding has too many observations to enumerate ({cure})"
    probes = grader.probes(PROBES)
    sampled = replace(agent, greedy=False)
    first = sampled.answer(*_shown(grader, agent, probes)).copy()
    if first.ndim == 1 and not agent.deterministic:
        return "it returns actions, and does not declare `deterministic = True`"
    again = sampled.answer(*_shown(grader, agent, probes[::-1].copy()))[::-1]
    # Rounding differs with a row's place in the batch, which can tip a near tie.
    if first.shape != again.shape or (np.abs(first - again).reshape(len(probes), -1).max(axis=1) > 1e-3).sum() > 2:
        return "it answers the same observations differently when asked again"
    return None


@kernel
def _replace_illegal(chosen: np.ndarray, masks: np.ndarray, played: np.ndarray) -> None:
    """Spread the probability of illegal actions evenly over the legal ones, as the envs do."""
    for row in range(len(masks)):
        lost, legal = 0.0, 0
        for action in range(masks.shape[1]):
            lost += chosen[row, action] * (not masks[row, action])
            legal += masks[row, action]
        for action in range(masks.shape[1]):
            played[row, action] = (chosen[row, action] + lost / legal) * masks[row, action]


@cache
def _blas(process: int) -> tuple[ThreadpoolController, Lock]:
    """Its limit is the whole process's, so two gradings at once would each put back what the other had set."""
    return ThreadpoolController().select(user_api="blas"), Lock()


@contextmanager
def _mapper(threaded: bool) -> Iterator[Callable[..., Iterator[Any]]]:
    """Yield a `map` that uses two threads if `threaded`, unless the caller has asked for one with `OMP_NUM_THREADS`."""
    if not threaded or os.environ.get("OMP_NUM_THREADS", "").strip() == "1":
        yield map
        return
    blas, lock = _blas(os.getpid())
    with lock, blas.limit(limits=1):  # threads that each call a threaded BLAS would wait on one another
        yield partial(threads.each, threads=THREADS)


def in_threads(
    work: Callable[[Any], Any], items: Sequence[Any], label: str, progress: bool, threaded: bool
) -> list[Any]:
    """The result of `work` on each item, from two threads if it may be `threaded`."""
    with _mapper(threaded and len(items) > 1) as mapper:
        return list(tracked(mapper(work, items), label, progress, len(items)))


def is_ours(agent: Agent) -> bool:
    """Whether it may be asked in another thread. A user's code stays in the caller's."""
    return all(member.policy is None or type(member.policy) in (Network, OnnxPolicy) for member, _ in members_of(agent))


def room(grader: Grader, agents: Sequence[Agent]) -> AbstractContextManager[None]:
    """The memory to grade these agents, of whom no more than two are held at once."""
    largest = sorted(_bytes_of(grader, member) for agent in agents for member, _ in members_of(agent))[-2:]
    return memory.needed(grader.working_bytes + sum(largest), "exact grading", SMALLER)


def _bytes_of(grader: Grader, agent: Agent) -> int:
    return 0 if agent.policy is None else grader.strategy_bytes(agent.greedy)


def strategy_of(grader: Grader, agent: Agent, progress: bool = False, threaded: bool = True) -> Strategy:
    """The strategy of an agent that `why_not_exact` has passed, and that has one: see `is_searched`."""
    if agent.policy is None:
        return grader.rung(agent.name)
    if agent.members:
        return grader.blend((strategy_of(grader, member, progress), weight) for member, weight in members_of(agent))
    strategy = grader.blank(agent.greedy)
    sampled = replace(agent, greedy=False)

    def ask(decisions: np.ndarray) -> int:
        observations, masks = _shown(grader, agent, decisions)
        if agent.greedy and grader.stores_actions:
            answers = sampled.answer(observations, masks)
            grader.store(strategy, decisions, answers if answers.ndim == 1 else answers.argmax(axis=1))
        else:
            probs = np.empty(masks.shape, np.float32)
            _replace_illegal(agent(observations, masks), masks, probs)
            grader.store(strategy, decisions, probs)
        return len(decisions)

    with (
        _mapper(threaded and is_ours(agent) and grader.decisions > CHUNK) as mapper,
        progress_bar(f"Asking {agent.name} about its decisions", progress, grader.decisions) as advance,
    ):
        for decisions in grader.questions(strategy):
            chunks = [decisions[first : first + CHUNK] for first in range(0, len(decisions), CHUNK)]
            for asked in mapper(ask, chunks):
                advance(asked)
    return strategy


class Referee:
    """Exact scores between agents that `why_not_exact` has passed, for the length of a `with` block.

    Each policy is asked once. Its strategy then waits on disk, so memory does not grow with the number of agents.
    """

    def __init__(self, grader: Grader, progress: bool = False) -> None:
        self.grader, self.progress = grader, progress
        self._files: dict[Agent, Path] = {}

    def __enter__(self) -> Self:
        self._folder = TemporaryDirectory(prefix="duel-strategies-")
        return self

    def __exit__(self, *_: object) -> None:
        self._folder.cleanup()

    def strategy(self, agent: Agent) -> Strategy:
        """As `strategy_of`."""
        if agent.policy is None:
            return self.grader.rung(agent.name)
        if agent in self._files:
            return np.load(self._files[agent])
        if (size := _bytes_of(self.grader, agent)) > shutil.disk_usage(self._folder.name).free:
            shortage = f"another {size / 1e6:,.0f} MB of room in {gettempdir()}"
            raise InputError(f"exact grading needs {shortage}: set TMPDIR, or {SMALLER}")
        strategy = strategy_of(self.grader, agent, self.progress)
        np.save(file := Path(self._folder.name, f"{len(self._files)}.npy"), strategy)
        self._files[agent] = file
        return strategy

    def score(self, agent: Agent, rival: Agent) -> float:
        """The first agent's. A mixture's is the weighted mean of its members'."""
        with room(self.grader, [agent, rival]):
            earned = sum(
                weight * share * self.grader.duel(self.strategy(own), self.strategy(other))
                for own, weight in members_of(agent)
                for other, share in members_of(rival)
            )
        return Scale.of(self.grader.game).score(tidy(earned))
