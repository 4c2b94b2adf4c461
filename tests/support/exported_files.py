"""What an exported agent's file says of itself."""

import json

from safetensors import safe_open


def origin_of(path):
    with safe_open(path, "numpy") as file:
        return json.loads(file.metadata()["duel_envs"])["origin"]
