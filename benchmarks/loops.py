"""The loops that the speed benchmark times, ours and the peers'.

Each one plays uniformly random legal moves. They are recorded first and then replayed from the same seed, so that
choosing them is timed for nobody.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

GAMES = 4096


@dataclass(frozen=True)
class Loop:
    """Something to time: `play` makes `steps` steps, and `rewind` lets it make them again."""

    steps: int
    observation_bytes: int
    play: Callable[[], Any]
    rewind: Callable[[], Any] = lambda: None  # not timed

    def rate(self, clock: Callable[[], float] = time.process_time) -> float:
        """Play once, and return the steps a second."""
        self.rewind()
        began = clock()
        self.play()
        return self.steps / (clock() - began)


def _random_legal(masks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw one legal action for each mask."""
    counts = masks.cumsum(axis=-1, dtype=np.uint8)
    return (counts > rng.integers(counts[..., -1:], dtype=np.uint8)).argmax(axis=-1)


def vector(name: str, games: int = GAMES, rounds: int = 100, **options: Any) -> Loop:
    """One of our vector envs, against its default opponent, `reader`."""
    env = gymnasium.make_vec(name, games, **options)
    rng = np.random.default_rng(0)
    observations, info = env.reset(seed=0)
    script = []
    for _ in range(rounds):
        script.append(_random_legal(info["action_mask"], rng))
        info = env.step(script[-1])[-1]

    def play() -> None:
        for actions in script:
            env.step(actions)

    return Loop(games * rounds, observations[0].nbytes, play, lambda: env.reset(seed=0))


class AgainstChampion:
    """A vector env against a network. It remembers the network's answers, so each timing plays on, in new games."""

    def __init__(self, game: str, name: str, rounds: int = 50, **options: Any) -> None:
        import agents

        rival = agents.load(game, "champion")
        self.env = gymnasium.make_vec(name, GAMES, opponent=rival, copy=False, autoreset_mode="SameStep", **options)
        observations, self.info = self.env.reset(seed=0)
        self.observation_bytes = observations[0].nbytes
        self.rounds = rounds
        self.rng = np.random.default_rng(0)

    def rate(self) -> float:
        spent = 0.0
        for _ in range(self.rounds):
            actions = _random_legal(self.info["action_mask"], self.rng)
            began = time.process_time()
            self.info = self.env.step(actions)[-1]
            spent += time.process_time() - began
        return GAMES * self.rounds / spent


def answering(name: str, rung: str, **options: Any) -> Loop:
    """A rung, called as a policy on observations from all stages of random games."""
    import agents

    env = gymnasium.make_vec(name, GAMES, opponent="random", autoreset_mode="SameStep", **options)
    rng = np.random.default_rng(0)
    observations, info = env.reset(seed=0)
    for _ in range(50):
        observations, *_, info = env.step(_random_legal(info["action_mask"], rng))
    rival = agents.load(env.game, rung, encoding=options.get("encoding"))
    return Loop(GAMES * 5, observations[0].nbytes, lambda: [rival(observations, info["action_mask"]) for _ in range(5)])


def writing(floats: int, games: int = GAMES, rounds: int = 100) -> Loop:
    """A loop that only fills an array of observations, which every env must do."""
    observations = np.ones((games, floats), np.float32)
    return Loop(games * rounds, 4 * floats, lambda: [observations.fill(0) for _ in range(rounds)])


def pgx_game(name: str, rounds: int = 100) -> Loop:
    """Pgx's auto-resetting step, compiled. Its resets need a key for each game, drawn afresh inside each step."""
    import jax
    import pgx
    from pgx.experimental import auto_reset

    env = pgx.make(name)
    rng = np.random.default_rng(0)
    keys = jax.random.split(jax.random.PRNGKey(0), GAMES)
    opening = jax.jit(jax.vmap(env.init))(keys)
    step_all = jax.vmap(auto_reset(env.step, env.init))

    @jax.jit
    def step(state: Any, actions: Any, key: Any) -> Any:
        key, subkey = jax.random.split(key)
        return step_all(state, actions, jax.random.split(subkey, GAMES)), key

    first_key = keys[0]
    script = []
    state, key = opening, first_key
    for _ in range(rounds):
        script.append(jax.numpy.asarray(_random_legal(np.asarray(state.legal_action_mask), rng)))
        state, key = step(state, script[-1], key)

    def play() -> None:
        state, key = opening, first_key
        for actions in script:
            state, key = step(state, actions, key)
        jax.block_until_ready(state)

    return Loop(GAMES * rounds, opening.observation[0].nbytes, play)


def jax_scan(env: Any, games: int = GAMES, rounds: int = 64) -> Loop:
    """Any env with Pgx's interface under its `auto_reset`, in one scan. The keys too are drawn beforehand."""
    import jax
    from pgx.experimental import auto_reset

    step = jax.jit(jax.vmap(auto_reset(env.step, env.init)))
    rng = np.random.default_rng(0)
    first, *keys = jax.random.split(jax.random.key(0), (rounds + 1, games))
    opening = jax.jit(jax.vmap(env.init))(first)
    state = opening
    actions = []
    for key in keys:
        actions.append(_random_legal(np.asarray(state.legal_action_mask), rng).astype(np.int32))
        state = step(state, actions[-1], key)
    script = jax.numpy.array(actions), jax.numpy.stack(keys)

    @jax.jit
    def play(state: Any, script: Any) -> Any:
        return jax.lax.scan(lambda state, inputs: (step(state, *inputs), None), state, script)[0]

    return Loop(games * rounds, opening.observation[0].nbytes, lambda: jax.block_until_ready(play(opening, script)))


def _scripted(run: Callable[[Callable[..., Any]], Any], observation_bytes: int, steps: int, rewind: Any) -> Loop:
    """Record random actions for `run`, and return a loop that replays them.

    `run(choose)` makes `steps` steps. For each action it calls `choose` with a mask, or the number of actions.
    """
    rng = np.random.default_rng(0)
    script = []

    def record(legal: Any) -> int:
        action = rng.integers(legal) if isinstance(legal, int) else rng.choice(np.flatnonzero(legal))
        script.append(int(action))
        return script[-1]

    def play() -> None:
        actions = iter(script)
        run(lambda _legal: next(actions))

    rewind()
    run(record)
    return Loop(steps, observation_bytes, play, rewind)


def _flat(observation: Any) -> np.ndarray:
    return observation["observation"] if isinstance(observation, dict) else observation


def aec(env: Any, steps: int = 2000) -> Loop:
    """An AEC env. A step is one agent's move. The steps that retire finished agents are timed, but not counted."""
    actions = int(env.action_space(env.possible_agents[0]).n)

    def run(choose: Callable[..., int]) -> None:
        for _ in range(steps):
            observation, _reward, ended, _truncated, _info = env.last()
            if ended:
                while env.agents:
                    env.step(None)
                env.reset()
                observation = env.last()[0]
            env.step(choose(observation["action_mask"] if isinstance(observation, dict) else actions))

    env.reset(seed=0)
    return _scripted(run, _flat(env.last()[0]).nbytes, steps, lambda: env.reset(seed=0))


def parallel(env: Any, steps: int = 2000) -> Loop:
    """A Parallel env. A step is one call, with an action from each seat."""
    rng = np.random.default_rng(0)
    all_legal = np.ones(env.action_space("player_0").n, np.int8)

    def choose(observation: Any) -> int:
        mask = observation["action_mask"] if isinstance(observation, dict) else all_legal
        return int(_random_legal(mask, rng))

    script = []
    observations = env.reset(seed=0)[0]
    for _ in range(steps):
        script.append({agent: choose(observation) for agent, observation in observations.items()})
        observations = env.step(script[-1])[0]
        if not env.agents:
            observations = env.reset()[0]

    def play() -> None:
        for actions in script:
            env.step(actions)
            if not env.agents:
                env.reset()

    return Loop(steps, _flat(observations["player_0"]).nbytes, play, lambda: env.reset(seed=0))


def single(name: str, steps: int = 5000, **options: Any) -> Loop:
    env = gymnasium.make(name, **options)
    actions = int(env.action_space.n)

    def run(choose: Callable[..., int]) -> None:
        info = env.reset(seed=0)[1]
        for _ in range(steps):
            _observation, _reward, ended, truncated, info = env.step(choose(info.get("action_mask", actions)))
            if ended or truncated:
                info = env.reset()[1]

    return _scripted(run, env.reset()[0].nbytes, steps, lambda: None)


def open_spiel(steps: int = 10_000) -> Loop:
    import pyspiel

    game = pyspiel.load_game("tic_tac_toe")

    def run(choose: Callable[..., int]) -> None:
        state = game.new_initial_state()
        for _ in range(steps):
            state.observation_tensor()
            state.apply_action(choose(state.legal_actions_mask()))
            if state.is_terminal():
                state = game.new_initial_state()

    return _scripted(run, 4 * game.observation_tensor_size(), steps, lambda: None)
