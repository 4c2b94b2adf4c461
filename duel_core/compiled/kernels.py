"""`bound` is in `functions`."""

from duel_core.compiled.functions import bound as bound
