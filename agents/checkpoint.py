"""Reading a stable-baselines3 zip without unpickling: its JSON and its tensors are enough to rebuild an MLP."""

import io
import re
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from agents import stamps
from agents.network import ACTIVATIONS, MAX_FILE_BYTES, Network
from duel_core import Agent, Game, inputs
from duel_core.base import STAMP

GREEDY = "duel_greedy"  # a model's attribute that asks for greedy play
NEEDS_TRAIN = "needs PyTorch and stable-baselines3: in the duel-envs folder, run  pip install '.[train]'"
NORMALISED = (
    "was trained behind an observation normaliser (VecNormalize), which a checkpoint does not hold; "
    "load both yourself, and pass the live model or a policy that normalises"
)

_ALGORITHMS = {
    "stable_baselines3.common.policies": "PPO",  # and A2C
    "sb3_contrib.common.maskable.policies": "MaskablePPO",
    "stable_baselines3.dqn.policies": "DQN",
}
# Policy options that the tensors show, or that only matter in training.
_HARMLESS = {"net_arch", "activation_fn", "ortho_init", "optimizer_class", "optimizer_kwargs", "normalize_images"}
_HARMLESS |= {"share_features_extractor", ":type:", ":serialized:"}
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, NotImplementedError, RuntimeError, UnicodeError)


class CustomPolicyError(ValueError):
    """The model is not a plain MLP, so only its own code can play it."""


def members(source: Path | io.BytesIO, names: tuple[str, ...], what: str) -> list[bytes]:
    """These files of a zip, unless it would unpack to more than the limit."""
    try:
        with zipfile.ZipFile(source) as archive:
            if (size := sum(entry.file_size for entry in archive.infolist())) > MAX_FILE_BYTES:
                raise ValueError(f"{what} unpacks to {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}")
            contents = []
            for name in names:
                with archive.open(name) as file:
                    contents.append(file.read(MAX_FILE_BYTES))
            return contents
    except _DAMAGE as error:
        raise ValueError(f"{what} is truncated, damaged or not a stable-baselines3 checkpoint: {error}") from None


def load_tensors(data: bytes, what: str) -> Any:
    """The output of `torch.save`, if it holds only tensors and plain data."""
    try:
        import torch
    except ImportError:
        raise ValueError(f"reading {what} {NEEDS_TRAIN}") from None
    members(io.BytesIO(data), (), what)  # it is a zip too
    try:
        return torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged pickle can raise almost anything
        raise ValueError(f"{what} is damaged, or its weights are more than tensors ({type(error).__name__})") from None


def network_of(state: Any, algorithm: str, activation: str | None, reads_mask: bool) -> Network:
    """The actor in an SB3 policy's state dict."""
    if not isinstance(state, Mapping) or not all(hasattr(tensor, "numel") for tensor in state.values()):
        raise ValueError("the checkpoint's weights are not a dict of tensors")
    if 4 * sum(tensor.numel() for tensor in state.values()) > MAX_FILE_BYTES:
        raise ValueError(f"the checkpoint's weights are larger than the limit of {MAX_FILE_BYTES:,} bytes")
    activation = (activation or ("relu" if algorithm == "DQN" else "tanh")).lower()
    if activation not in ACTIVATIONS or any("features_extractor" in str(key) for key in state):
        raise CustomPolicyError("has an activation or a features extractor of its own")
    trunk = "q_net.q_net" if algorithm == "DQN" else "mlp_extractor.policy_net"
    depths = sorted(int(found[1]) for key in state if (found := re.fullmatch(rf"{trunk}\.(\d+)\.weight", str(key))))
    names = [f"{trunk}.{depth}" for depth in depths] + ([] if algorithm == "DQN" else ["action_net"])
    tensors = {key: tensor.detach().cpu().float().numpy() for key, tensor in state.items()}
    return Network.of(tensors, names, activation, algorithm == "MaskablePPO", reads_mask)


def _section(data: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    value = data.get(key)
    return value if isinstance(value, Mapping) else {}


def _activation(data: Mapping[str, Any]) -> str | None:
    options = _section(data, "policy_kwargs")
    if custom := sorted(set(options) - _HARMLESS):
        raise CustomPolicyError(f"has the policy options {', '.join(custom)}")
    if "activation_fn" not in options:
        return None
    found = re.fullmatch(r"<class 'torch\.nn\.modules\.activation\.(\w+)'>", str(options["activation_fn"]))
    return found[1] if found else "custom"


def read(game: Game, path: Path, name: str, force: bool, trust: bool) -> Agent:
    text, weights = members(path, ("data", "policy.pth"), str(path))
    data = inputs.fields(inputs.parse_json(text, f"the data in {path}"), f"the data in {path}", ("policy_class",))
    original = _section(data, "_last_original_obs").get(":serialized:")
    if original not in (None, _section(data, "_last_obs").get(":serialized:")):  # equal if only rewards were normalised
        raise ValueError(f"{name} {NORMALISED}")

    state, space = load_tensors(weights, str(path)), _section(data, "observation_space")
    algorithm = _ALGORITHMS.get(str(_section(data, "policy_class").get("__module__")))
    try:
        if algorithm is None:
            raise CustomPolicyError("is not a stock PPO, MaskablePPO, A2C or DQN policy")
        network = network_of(state, algorithm, _activation(data), "Dict" in str(space.get(":type:")))
    except CustomPolicyError as error:
        if not trust:
            raise ValueError(
                f"{name} {error}, so it can only be loaded by unpickling, which runs code from the file; "
                "if you trust the file, pass --trust (trust=True)"
            ) from None
        from agents import live

        return live.read(game, live.unpickle(path, algorithm, state), name, force)
    encoding, verified = stamps.match(game, space.get(STAMP), network.size, network.actions, name, force)
    return Agent(name, network, encoding.name, greedy=algorithm == "DQN" or data.get(GREEDY) is True, verified=verified)
