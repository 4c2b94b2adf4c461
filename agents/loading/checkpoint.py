"""Reading a stable-baselines3 zip without running its code: its JSON and its tensors are enough for a stock policy."""

import base64
import io
import os
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from agents.loading import actors, observed, stamps, tensors
from agents.loading.actors import GREEDY as GREEDY  # for trainers
from agents.network import ACTIVATIONS, MAX_FILE_BYTES, Network
from agents.recurrent import Recurrent
from duel_core import Agent, Game, InputError
from duel_core.engine.spaces import STAMP
from duel_core.io import inputs

NEEDS_TRAIN = "needs PyTorch and stable-baselines3: in the duel-envs folder, run  pip install '.[train]'"
_IF_TRUSTED = "which runs code from the file; if you trust the file, pass --trust, or trust=True to agents.load"

# Every policy option is in one of these two, or the policy is not stock. The first may have any value.
_ANY_VALUE = {
    *(":type:", ":serialized:"),  # no options, but SB3's pickle of them
    *("activation_fn", "net_arch", "n_quantiles", "lstm_kwargs"),  # read below
    *("with_bias", "lstm_hidden_size", "n_lstm_layers"),  # shown by the tensors
    *("ortho_init", "optimizer_class", "optimizer_kwargs"),  # for training
    *("share_features_extractor", "shared_lstm", "enable_critic_lstm"),  # for the critic
    *("normalize_images", "use_sde", "log_std_init", "full_std", "use_expln", "squash_output"),  # for other spaces
}
_STOCK_VALUES: dict[str, tuple[Any, ...]] = {
    "features_extractor_class": tuple(
        f"<class 'stable_baselines3.common.torch_layers.{kind}Extractor'>" for kind in ("Flatten", "Combined")
    ),
    "features_extractor_kwargs": (None, {}),
}
RUN_STATE = "training.pt"  # in a run's checkpoint. SB3 reads only the names that it knows, and *.pth
OWN_KIND = "Get its agent in Python, from training.runs.read_run(folder).last_agent() or .agent_at(steps)"


class CustomPolicyError(InputError):
    """The policy is not stock, so only its own code can play it."""


def members(source: Path | io.BytesIO, names: tuple[str, ...], what: str) -> list[bytes]:
    """These files of a zip, unless they would unpack to more than the limit. With no names, all its files count."""
    try:
        with zipfile.ZipFile(source) as archive:
            size = sum(entry.file_size for entry in archive.infolist() if entry.filename in names or not names)
            other = None if set(names) <= set(archive.namelist()) else _other_kind(archive)
            if size <= MAX_FILE_BYTES and not other:
                return [tensors.unpack(archive, name) for name in names]
    except Exception as error:  # the errors that a damaged zip can raise are too many to list
        raise InputError(f"{what} is truncated, damaged or not a stable-baselines3 checkpoint: {error}") from None
    raise InputError(f"{what} {other or f'unpacks to {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}'}")


def _other_kind(archive: zipfile.ZipFile) -> str | None:
    """What a sound zip is, if people take it for a model's. A model's that is cut short opens as a zip inside it."""
    if archive.namelist() == [RUN_STATE]:
        return f"holds the state of a run's algorithm, and no stable-baselines3 model. {OWN_KIND}"
    if any(entry.filename.endswith("/data.pkl") and entry.header_offset == 0 for entry in archive.infolist()):
        return "is a file of torch.save, as `policy.save` writes; give the zip of `model.save`"
    return None


def _arrays(data: bytes, what: str) -> dict[str, np.ndarray]:
    try:
        return actors.uncompiled(tensors.read(data))
    except Exception as error:
        cause = str(error)[:200] if isinstance(error, ValueError) else type(error).__name__
        raise InputError(f"the weights in {what} are damaged, or are more than tensors: {cause}") from None


def _section(data: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    value = data.get(key)
    return value if isinstance(value, Mapping) else {}


def _kind(space: Mapping[str, Any]) -> str:
    """The name of a space's class."""
    return str(space.get(":type:")).rpartition(".")[2].removesuffix("'>")


def _reads_mask(space: Mapping[str, Any], name: str) -> bool:
    """Whether the observation is PettingZoo's dict, and not a flat array."""
    if _kind(space) in ("Box", "MultiBinary"):
        return False
    if _kind(space) != "Dict":
        raise CustomPolicyError(f"observes a space of the kind {inputs.shown(_kind(space))}")
    actors.check_keys(keys := re.findall(r"'([^']+)'[:,] ", str(space.get("spaces"))), name)
    if keys != actors.DICT_KEYS:
        raise CustomPolicyError(f"observes a dict of {keys}, not of {actors.DICT_KEYS}")
    return True


def _activation(options: Mapping[str, Any], family: actors.Family) -> str:
    if "activation_fn" not in options:
        return family.activation
    found = re.fullmatch(r"<class 'torch\.nn\.modules\.activation\.(\w+)'>", str(options["activation_fn"]))
    if not found or found[1].lower() not in ACTIVATIONS:
        raise CustomPolicyError(f"has the activation {inputs.shown(options['activation_fn'])}")
    return found[1].lower()


def _check_layers(state: Mapping[str, np.ndarray], family: actors.Family, widths: Any) -> None:
    """Layers that `net_arch` does not give were put in by hand, and the zip does not say what lies between them."""
    depths = actors.depths(state, family)
    names = [f"{family.trunk}.{depth}.weight" for depth in depths]
    if misplaced := [name for place, name in enumerate(names) if depths[place] != 2 * place]:
        raise InputError(f"it has the tensor {misplaced[0]!r}, which is no part of a stock policy")
    if isinstance(widths, list) and widths and isinstance(widths[0], Mapping):
        widths = widths[0]
    if isinstance(widths, Mapping):
        widths = widths.get("pi", [])
    found = [len(state[name]) for name in (names if family.head else names[:-1])]
    if isinstance(widths, list) and widths != found:  # SB3 stores NumPy's integers only as text
        raise InputError(f"{family.trunk} has layers of {inputs.shown(found)}, and net_arch {inputs.shown(widths)}")


def _stock_policy(
    data: Mapping[str, Any], weights: bytes, path: Path, name: str
) -> tuple[Network | Recurrent, actors.Family]:
    policy_class, options = _section(data, "policy_class"), _section(data, "policy_kwargs")
    reads_mask = _reads_mask(_section(data, "observation_space"), name)
    if (family := actors.FAMILIES.get(str(policy_class.get("__module__")))) is None:
        raise CustomPolicyError(f"is not a stock policy of {actors.ALGORITHMS}")
    custom = [key for key in options.keys() - _ANY_VALUE if options[key] not in _STOCK_VALUES.get(key, ())]
    if custom := sorted([*custom, *(_section(options, "lstm_kwargs").keys() - {"bias", "dropout"})]):
        raise CustomPolicyError(f"has the policy options {', '.join(custom)[:200]}")
    activation = _activation(options, family)
    quantiles = inputs.whole_number(options.get("n_quantiles", 200), f"n_quantiles of {name}", 1)
    usual = [] if "ARSLinearPolicy" in str(policy_class.get("__init__")) else [64, 64]
    state = _arrays(weights, str(path))  # only now, as a policy of one's own may have tensors that NumPy lacks
    try:
        policy = actors.rebuild(state, family, activation, reads_mask, quantiles)
        _check_layers(state, family, usual if options.get("net_arch") is None else options["net_arch"])
    except ValueError as error:
        raise InputError(
            f"{name} cannot be rebuilt from its settings: {error}. If it was altered after it was built, "
            "pass the live model"
        ) from None
    return policy, family


def _evidence(data: Mapping[str, Any], name: str) -> observed.Evidence:
    def stored(key: str) -> np.ndarray | None:
        if data.get(key) is None:
            return None
        try:
            return tensors.observations(base64.b64decode(data[key][":serialized:"]))
        except Exception:  # a damaged pickle can raise almost anything
            if data.get("_last_original_obs") is None:
                return None
            raise InputError(f"{key} in {name} is damaged, so an observation normaliser cannot be ruled out") from None

    space = _section(data, "observation_space")
    ours = GREEDY in data and "_last_obs" not in data  # the model of a run of format 1, which had no wrapper
    trained = bool(data.get("num_timesteps")) and not ours
    return observed.Evidence(stored("_last_obs"), stored("_last_original_obs"), space, trained)


def _trusted(what: object) -> ModuleType:
    try:
        from agents.loading import trusted
    except ImportError:
        raise InputError(f"unpickling {what} {NEEDS_TRAIN}") from None
    return trusted


def read_normaliser(path: str | Path, trust: bool) -> Any:
    """The `VecNormalize` in a file, or None if it normalises only rewards."""
    if not isinstance(path, str | os.PathLike) or not os.path.isfile(os.path.expanduser(path)):  # noqa: PTH111, PTH113
        raise InputError(f"normaliser must be the file that VecNormalize.save wrote, and {path} is no file")
    if not trust:
        raise InputError(f"the normaliser {path} can only be loaded by unpickling, {_IF_TRUSTED}")
    return _trusted(path).normaliser(Path(path).expanduser())


def read(game: Game, path: Path, name: str, force: bool, trust: bool, normaliser: Any = None) -> Agent:
    text, weights = members(path, ("data", "policy.pth"), str(path))
    data = inputs.fields(inputs.parse_json(text, f"the data in {path}"), f"the data in {path}", ("policy_class",))
    if (kind := _kind(_section(data, "action_space"))) != "Discrete":
        raise InputError(f"{name} was trained on {inputs.shown(kind)}, not on the discrete actions of these games")
    if "predict" in data:
        raise InputError(f"{name} was saved with a `predict` of its own: load it yourself, and pass the live model")
    if weights.startswith(tensors.ZIP):
        members(io.BytesIO(weights), (), str(path))
    evidence = _evidence(data, name)
    greedy = data.get(GREEDY) is True
    try:
        if normaliser is not None:
            raise CustomPolicyError("has a normaliser")
        policy, family = _stock_policy(data, weights, path, name)
    except CustomPolicyError as error:
        if not trust:
            raise InputError(f"{name} {error}, so it can only be loaded by unpickling, {_IF_TRUSTED}") from None
        return _trusted(path).read(game, data, weights, evidence, name, force, greedy, normaliser)
    stamp = _section(data, "observation_space").get(STAMP)
    encoding, verified = stamps.match(game, stamp, policy.size, policy.actions, name, force)
    verified &= observed.check(evidence, game, encoding, name, force)
    agent = Agent(name, policy, encoding.name, greedy=greedy or family.greedy, verified=verified)  # type: ignore[arg-type]
    return stamps.noted(game, agent, stamp)
