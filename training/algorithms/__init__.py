"""The learning algorithms, a file for each, with the protocol that they follow and the parts that they share."""

import importlib
import inspect
from typing import TYPE_CHECKING, Any

from duel_core import InputError
from duel_core.io import inputs, user_code
from training.algorithms.protocol import Algorithm
from training.recipe import Recipe

if TYPE_CHECKING:
    from training.algorithms.escher import Escher as Escher
    from training.algorithms.magnet import Magnet as Magnet
    from training.algorithms.mmd import MMD as MMD
    from training.algorithms.nashpg import NashPG as NashPG
    from training.algorithms.nfsp import NFSP as NFSP
    from training.algorithms.ppo import PPO as PPO
    from training.algorithms.psro import PSRO as PSRO
    from training.algorithms.rnad import RNaD as RNaD

DEFAULT = "magnet"
BUILT_IN = {
    "magnet": "Magnet",
    "ppo": "PPO",
    "mmd": "MMD",
    "nashpg": "NashPG",
    "rnad": "RNaD",
    "nfsp": "NFSP",
    "psro": "PSRO",
    "escher": "Escher",
}
_NAMED: dict[str, type[Algorithm]] = {}  # the user's own, by reference, in the order in which they were last named


def __getattr__(name: str) -> Any:
    """The built-in classes need PyTorch, so each is imported on first use."""
    if name not in BUILT_IN.values():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return find(name.lower())


def __dir__() -> list[str]:
    return sorted({*globals(), *BUILT_IN.values()})


def find(algorithm: Any) -> type[Algorithm]:
    """An algorithm's class.

    Args:
        algorithm: A built-in name, `"file.py:Class"`, `"module:Class"`, or the class itself.
    """
    if not isinstance(algorithm, str):
        kind = _checked(algorithm, inputs.shown(algorithm))
    elif user_code.is_reference(algorithm := algorithm.strip()):
        kind = _checked(user_code.resolve(algorithm), algorithm)
    else:
        name = inputs.one_of(algorithm, BUILT_IN, "algorithm", "; or name your own, as file.py:Class")
        return getattr(importlib.import_module(f"{__name__}.{name}"), BUILT_IN[name])
    reference = user_code.absolute(algorithm) if isinstance(algorithm, str) else name_of(kind)
    _NAMED.pop(reference, None)
    _NAMED[reference] = kind
    return kind


def _checked(kind: Any, name: str) -> type[Algorithm]:
    if not (isinstance(kind, type) and issubclass(kind, Algorithm)):
        raise InputError(f"{name} is not an algorithm: it must be a subclass of training.Algorithm")
    if inspect.isabstract(kind):
        raise InputError(f"{name} lacks the methods: {', '.join(sorted(kind.__abstractmethods__))}")
    if not (issubclass(kind.Settings, Recipe) and "__dataclass_fields__" in vars(kind.Settings)):
        base = f"{kind.__mro__[1].__name__}.Settings"
        raise InputError(f"the Settings of {name} must be a @dataclass(frozen=True) that extends {base}")
    return kind


def name_of(kind: type[Algorithm]) -> str:
    """What to type as ALGORITHM for it."""
    package, _, module = kind.__module__.rpartition(".")
    if package == __name__ and BUILT_IN.get(module) == kind.__name__:
        return module
    return next((name for name, named in _NAMED.items() if named is kind), user_code.reference_to(kind))


def same(name: str, other: str) -> bool:
    """Whether two names are of one algorithm. A user's file may have moved, so only its class's name counts."""
    return (":" in name, name.rpartition(":")[2]) == (":" in other, other.rpartition(":")[2])


def stored(name: str, renewed: bool = False) -> type[Algorithm]:
    """The algorithm that a file names. A file never says what to import: only one that the user has named is found.

    It is as it was when it was named, unless it is `renewed` from its file.
    """
    if name in BUILT_IN:
        return find(name)
    if known := [name] if name in _NAMED else [each for each in _NAMED if same(each, name)]:
        return find(known[-1]) if renewed and ".py:" in known[-1] else _NAMED[known[-1]]
    raise InputError(
        f"its algorithm was {inputs.shown(name)}; name that, wherever its file is now, "
        "as --algorithm or to training.algorithms.find"
    )
