"""The neural algorithms' networks: the stock MLP, and the one wrapper in which it, or any other module, is trained."""

import copy
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

import agents
from agents import copies
from duel_core import Agent, Game, InputError
from duel_core.io import user_code
from duel_core.io.inputs import shown
from duel_core.view import Encoding
from training.algorithms.parts.optimisers import leaves

MASKED_OUT = -1e8  # an illegal action's logit
LARGEST = 1e7  # of an output: one as large as that logit would undo the mask
BLOCK = 1024  # rows at a time: few enough for the activations to stay in the CPU's cache
NUMBERS = "_numbers"  # in a `state_dict`: the plain numbers that have changed since the network was built
SAMPLE = 64  # rows on which a network is checked after each update


class _Linear(nn.Linear):
    def reset_parameters(self) -> None:
        """PyTorch's own would draw on the global generator, which is the user's."""


class MLP(nn.Module):
    """Layers of these widths, with ReLUs between them, initialised as stable-baselines3's are."""

    def __init__(self, widths: Sequence[int], last_gain: float, seed: int) -> None:
        super().__init__()
        generator = torch.Generator().manual_seed(seed)
        gains = [2**0.5] * (len(widths) - 2) + [last_gain]
        layers = [_Linear(*shape) for shape in pairwise(widths)]
        for layer, gain in zip(layers, gains, strict=True):
            nn.init.orthogonal_(layer.weight, gain, generator)
            nn.init.zeros_(layer.bias)
        self.layers: Any = nn.ModuleList(layers)

    def forward(self, values: Tensor) -> Tensor:
        *hidden, last = self.layers
        for layer in hidden:
            values = layer(values).relu_()
        return last(values)


def resolved(network: Any, setting: str) -> Callable[..., Any] | None:
    """What builds a network, from a setting as the user gave it."""
    if not isinstance(network, str):
        return network
    if not user_code.is_reference(network):
        raise InputError(f"{setting} must be file.py:Class or module:Class, not {shown(network)}")
    builder = user_code.resolve(network)
    if isinstance(builder, nn.Module) or not callable(builder):
        raise InputError(f"{setting} must name a class, which is called as Class(encoding, outputs); {network} is none")
    return builder


@dataclass(frozen=True, eq=False)
class Blueprint:
    """What a network is built from. Its copies share this."""

    game: Game
    encoding: Encoding  # of one seat
    builder: Callable[..., Any] | None  # None for the stock MLP
    hidden: tuple[int, ...]  # the widths of that
    outputs: int
    is_policy: bool
    both_seats: bool = False  # whether its input is the mover's observation, followed by the other seat's

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    @property
    def label(self) -> str:
        """The same for any two networks of a run whose weights fit one another."""
        role = "policy" if self.is_policy else "value"
        return f"{role} {self.inputs.size} {list(self.hidden)} {self.outputs}"

    @cached_property
    def inputs(self) -> Encoding:
        """For both seats, each part is there a second time, as `other_NAME`."""
        own = self.encoding
        if not self.both_seats:
            return own
        layout = dict(own.layout)
        shapes = dict(own.shapes)
        for name, part in own.layout.items():
            layout[f"other_{name}"] = slice(own.size + part.start, own.size + part.stop)
            shapes[f"other_{name}"] = own.shapes[name]
        signed = (*own.signed, *(f"other_{name}" for name in own.signed))
        return replace(own, layout=layout, shapes=shapes, signed=signed)

    def build(self, seed: int, device: str) -> "Model":
        if self.builder is None:
            last_gain = 1.0 if self.outputs == 1 else 0.01
            return Model(MLP((self.inputs.size, *self.hidden, self.outputs), last_gain, seed), self, device)
        try:
            inspect.signature(self.builder).bind(self.inputs, self.outputs)
        except TypeError as error:
            raise InputError(f"a network is made as Class(encoding, outputs), but for this one: {error}") from None
        with torch.random.fork_rng([]):
            model = self._wrapped(self.builder, seed, device)
            model.refuse_unfit()
            model._numbers_at_first = model._numbers()  # a lazy layer has now set its sizes
            twin = self._wrapped(self.builder, seed + 1, device)
            twin.infer(probes := model.probes())  # which gives any lazy layer its shape
            if not alike(twin.holding(model.state_dict()).infer(probes), model.infer(probes)):
                raise InputError(
                    f"{type(model.module).__name__} draws something at random that is neither a parameter nor a "
                    "buffer, and so would not be saved: keep it with register_buffer"
                )
        return model

    def _wrapped(self, builder: Callable[..., Any], seed: int, device: str) -> "Model":
        torch.default_generator.manual_seed(seed)
        module = builder(self.inputs, self.outputs)
        if not isinstance(module, nn.Module):
            raise InputError(f"a network must be a torch.nn.Module, and {shown(builder)} gave {shown(module)}")
        for part in module.modules():
            part._non_persistent_buffers_set.clear()  # any buffer may be drawn at random, or change
        return Model(module, self, device)


def by_row(softmax: Callable[[Tensor, int], Tensor], logits: Tensor) -> Tensor:
    """`softmax(logits, 1)`. Over a few actions, PyTorch's is several times as fast if they are the first axis."""
    return softmax(logits, 1) if logits.shape[1] >= 16 else softmax(logits.T.contiguous(), 0).T.contiguous()


def alike(found: Tensor, expected: Tensor) -> bool:
    """Whether rounding explains the difference between two networks' outputs."""
    return bool((found - expected).abs().max() <= 1e-3 * expected.abs().max() + 1e-6)


class Model(nn.Module):
    """A module, with what a learner needs of it: masks, modes, copies and averages.

    The module is in train mode where its output has a gradient, and in eval mode everywhere else. Its attributes can be
    reached through the wrapper, and the `state_dict` is its own.
    """

    module: nn.Module

    def __init__(self, module: nn.Module, blueprint: Blueprint, device: str) -> None:
        super().__init__()
        self.blueprint = blueprint
        self.masked = blueprint.game.masked
        self.device = ("cuda" if torch.cuda.is_available() else "cpu") if device == "auto" else device
        self._follows = False  # whether `move_toward` has checked it
        self.add_module("module", module.to(self.device).eval())
        self._numbers_at_first = self._numbers()

    def __getattr__(self, name: str) -> Any:
        module = vars(self).get("_modules", {}).get("module")
        if module is None or name.startswith("_"):
            return super().__getattr__(name)
        return module if name == "module" else getattr(module, name)

    def __setattr__(self, name: str, value: Any) -> None:
        is_own = name in vars(self) or hasattr(type(self), name) or "module" not in vars(self).get("_modules", ())
        if not is_own and (isinstance(value, nn.Module | nn.Parameter) or hasattr(self.module, name)):
            setattr(self.module, name, value)
        else:
            super().__setattr__(name, value)

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        state = self.module.state_dict(*args, **kwargs)
        if changed := dict(self._numbers().items() - self._numbers_at_first.items()):
            state[kwargs.get("prefix", "") + NUMBERS] = changed
        return state

    def _numbers(self) -> dict[tuple[str, str], float]:
        """The module's plain numbers, such as a temperature that is annealed, by their part and their name."""
        if self.blueprint.builder is None:
            return {}
        return {
            (path, name): value
            for path, part in self.module.named_modules()
            for name, value in vars(part).items()
            if isinstance(value, int | float) and name != "training" and not name.startswith("_is_")
        }

    def _set_numbers(self, numbers: Mapping[tuple[str, str], float]) -> None:
        for (path, name), value in numbers.items():
            setattr(self.module.get_submodule(path), name, value)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        """PyTorch loads the module next, and looks for its keys under its name."""
        if changed := state.pop(prefix + NUMBERS, None):
            self._set_numbers(changed)
        own = {key: state.pop(key) for key in list(state) if key.startswith(prefix)}
        state.update({f"{prefix}module.{key.removeprefix(prefix)}": value for key, value in own.items()})

    def forward(self, observations: Tensor) -> Tensor:
        module: Any = self._modules["module"]
        if type(module) is MLP and all(type(layer) is _Linear for layer in module.layers):
            return module(observations)  # it has no modes, and switching them would take 4% of a run
        learning = torch.is_grad_enabled() and any(each.requires_grad for each in module.parameters())
        learning = learning and len(observations) > 1  # BatchNorm can take no statistics of one row
        if module.training != learning:
            module.train(learning)
        return module(observations)

    @torch.no_grad()
    def infer(self, observations: Tensor) -> Tensor:
        """The outputs, in eval mode and with no gradient."""
        if len(observations) <= BLOCK:
            return self(observations)
        return torch.cat([self(block) for block in observations.split(BLOCK)])

    def tensor(self, array: np.ndarray) -> Tensor:
        """On its device. Floats become float32 first, as some devices have no other."""
        return torch.as_tensor(array, dtype=torch.float32 if array.dtype.kind == "f" else None).to(self.device)

    def mask(self, logits: Tensor, masks: Tensor) -> Tensor:
        return torch.where(masks, logits, MASKED_OUT) if self.masked else logits

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        logits = self.mask(self.infer(self.tensor(observations)), self.tensor(masks))
        return by_row(torch.softmax, logits).cpu().numpy()

    def copy(self) -> Self:
        """A copy that no gradient reaches."""
        return copy.deepcopy(self).requires_grad_(False).eval()

    def holding(self, weights: Mapping[str, Any]) -> Self:
        """A copy with the weights of a `state_dict`."""
        other = self.copy()
        other._set_numbers(self._numbers_at_first)
        other.load_state_dict(weights)
        with torch.enable_grad():
            if other(self.probes()[:2]).requires_grad:
                raise InputError(_UNCOPIED)
        return other

    @torch.no_grad()
    def move_toward(self, other: "Model", rate: float = 1.0) -> None:
        """Move each weight and buffer this share of the way to the other network's. The rest is copied."""
        if other is self:
            raise InputError("a network cannot follow itself: make the second one with .copy()")
        self._set_numbers(other._numbers())
        if not self._follows:
            self._refuse_unlike(other)
            self._follows = True
        for weights, goal in zip(self.parameters(), other.parameters(), strict=True):
            weights.lerp_(goal, rate)
        for own, others in zip(self.buffers(), other.buffers(), strict=True):
            if rate < 1 and own.is_floating_point():
                own.copy_(torch.where(own.isfinite(), own.lerp(others, rate), others))  # a mask may hold −inf
            else:
                own.copy_(others)

    def to_agent(self, name: str) -> Agent:
        """An agent with its present weights. It plays in NumPy, where that is shown to give the same probabilities."""
        game = self.blueprint.game
        encoding = self.blueprint.encoding.name
        if isinstance(self.module, MLP) and (network := self._in_numpy()) is not None:
            quick = Agent(name, network, encoding)
            expected = copies.probabilities(game, agents.from_logits(self, encoding))
            if copies.difference(expected, copies.probabilities(game, quick)) is None:
                return quick
        return agents.from_logits(self.copy(), encoding, name=name)

    def to_network(self) -> Any:
        """What `agent()` returns for it: an `agents.Network` where one is its equal, and otherwise an agent."""
        agent = self.to_agent(type(self.module).__name__)
        return agent.policy if isinstance(agent.policy, agents.Network) else agent

    def _in_numpy(self) -> agents.Network | None:
        arrays = {name: tensor.cpu().numpy() for name, tensor in self.state_dict().items()}
        layers = [f"layers.{depth}" for depth in range(len(self.blueprint.hidden) + 1)]
        try:
            return agents.Network.of(arrays, layers, "relu", self.masked)
        except InputError:  # a subclass has put in layers of another kind
            return None

    def probes(self) -> Tensor:
        """Inputs from all stages of some games. For both seats, they are paired at random."""
        blueprint = self.blueprint
        observations = copies.probe_positions(blueprint.game, blueprint.encoding.name)[0]
        return self.tensor(np.hstack([observations, observations[::-1]]) if blueprint.both_seats else observations)

    def refuse_unfit(self) -> None:
        """A user's module, when it is built. This first call also gives any lazy layer its weights."""
        name = type(self.module).__name__
        probes = self.probes()
        with torch.no_grad():
            outputs = self(probes)
        wanted = (len(probes), self.blueprint.outputs)
        if not isinstance(outputs, Tensor) or outputs.shape != wanted:
            found = tuple(outputs.shape) if isinstance(outputs, Tensor) else f"a {type(outputs).__name__}"
            raise InputError(f"{name} must return a tensor of the shape (rows, outputs), here {wanted}, not {found}")
        if not outputs.abs().max() < LARGEST:
            raise InputError(
                f"{name}'s outputs must be finite, and below {LARGEST:g} in size; leave masks to the trainer"
            )
        if outputs.shape[1] > 1 and outputs.min() >= 0 and (outputs.sum(dim=1) - 1).abs().max() < 1e-4:
            raise InputError(f"{name} returns probabilities, and must return logits: leave out its softmax")
        if not torch.equal(probes, self.probes()):
            raise InputError(f"{name} changes its observations in place, and other networks read them too")
        with torch.enable_grad():
            trained = leaves(self.module(probes))
        if not trained <= set(self.parameters()):
            raise InputError(
                f"{name} uses weights that are not among its parameters(), and so would not be saved or copied: "
                "keep layers in an nn.ModuleList or nn.ModuleDict, and tensors in an nn.Parameter"
            )
        if not trained:
            raise InputError(f"{name} has nothing to learn: its outputs have no gradient")
        self._refuse_mixed_rows(probes, outputs)

    def refuse_one_sided(self) -> None:
        """A critic that is given both seats, and reads only the mover's parts, would pass for a centralised one."""
        if not self.blueprint.both_seats:
            return
        probes = self.probes()
        outputs = self.infer(probes)
        size = self.blueprint.encoding.size
        probes[:, size:] = probes[:, :size]
        if torch.equal(self.infer(probes), outputs) and not (outputs == outputs[0]).all():
            parts = ", ".join(f"other_{name}" for name in self.blueprint.encoding.layout)
            raise InputError(f"critic_sees is both, but {type(self.module).__name__} reads none of the parts {parts}")

    def refuse_divergence(self, observations: np.ndarray) -> None:
        """Before the weights are played or saved."""
        inputs = self.tensor(observations[:SAMPLE])
        if inputs.shape[1] < self.blueprint.inputs.size:
            inputs = torch.hstack([inputs, inputs])
        outputs = self.infer(inputs)
        if not outputs.abs().max() < LARGEST:
            raise InputError(
                "training diverged: start a new run with a lower learning_rate, entropy or pull; "
                "or, in a loss of your own, look for a log(0) or a division by 0"
            )
        if self.blueprint.builder is not None:  # a last layer that begins at zero hides this at first
            self._refuse_mixed_rows(inputs, outputs)

    def _refuse_mixed_rows(self, inputs: Tensor, outputs: Tensor) -> None:
        """The other rows hold what the rival sees, so a network that reads them would learn its secrets."""
        if not alike(self.infer(inputs[::2]), outputs[::2]):
            raise InputError(
                f"in eval mode, {type(self.module).__name__} must give each row an output that depends on that row "
                "alone: look for attention without batch_first=True, a statistic over the rows, or a random draw"
            )

    def _refuse_unlike(self, other: "Model") -> None:
        weights = other.state_dict()
        probes = self.probes()
        if weights.keys() - {NUMBERS} != self.state_dict().keys() - {NUMBERS} or not alike(
            self.holding(weights).infer(probes), other.infer(probes)
        ):
            raise InputError(_UNCOPIED)


_UNCOPIED = (
    "a network was changed in a way that its copies do not follow: "
    "write it as a torch.nn.Module, and give that as the setting `network`"
)
