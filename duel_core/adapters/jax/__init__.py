"""A game as a JAX env. It needs the jax extra, so `jax_env` imports this only when called."""

try:
    import jax  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "jax_env needs the jax extra: in the duel-envs folder, run  pip install '.[jax]'", name=error.name
    ) from None
