"""Reading a checkpoint's zip: renamed, edited, damaged, too large or with code inside."""

import base64
import collections
import io
import json
import pickle
import struct
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from graded import MAINSPRING, SORTS
from hypothesis import given, settings
from hypothesis import strategies as st
from json_values import JSON, edited
from sb3_models import make_model, saved, torch

import agents
from agents.loading.sb3 import safe_pickle, zip_file

pytestmark = pytest.mark.torch


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    """The files of a small checkpoint that has trained a little."""
    path = saved(make_model("DQN", steps=8, net_arch=[4]), tmp_path_factory.mktemp("stock"))
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(files, path, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return path


def with_data(files, path, change):
    data = json.loads(files["data"])
    change(data)
    return zipped(files | {"data": json.dumps(data)}, path)


@pytest.mark.parametrize("name", ["model", "model.zip", ".", "bare"])
def test_a_zip_by_any_of_its_names(name, stock, tmp_path):
    for file in ("model.zip", "bare"):
        zipped(stock, tmp_path / file, zipfile.ZIP_DEFLATED)
    assert agents.load(SORTS, str(tmp_path / name)).verified


@pytest.mark.parametrize("kind", ["DQN", "RecurrentPPO"])
def test_a_zip_is_read_without_pytorch(kind, tmp_path):
    path = saved(make_model(kind, steps=8), tmp_path)
    code = "import sys, agents; agents.load('sorts', sys.argv[1], worths='1,2,3,4'); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, path], check=False).returncode == 0


class Marker:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_nothing_is_unpickled_without_trust(stock, tmp_path):
    marker, path = tmp_path / "marker", tmp_path / "a.zip"
    payload = base64.b64encode(pickle.dumps(Marker(marker))).decode()

    def plant(data):
        for key in ("policy_class", "observation_space", "action_space", "lr_schedule"):
            data[key][":serialized:"] = payload

    for trust in (False, True):  # a plain MLP needs no unpickling, so it gets none
        assert agents.load(SORTS, with_data(stock, path, plant), trust=trust).verified
    with pytest.raises(ValueError, match="normaliser"):
        agents.load(SORTS, with_data(stock, path, lambda data: data["_last_obs"].update({":serialized:": payload})))
    torch.save({"weight": Marker(marker)}, weights := io.BytesIO())
    for planted in (weights.getvalue(), pickle.dumps(Marker(marker))):
        with pytest.raises(ValueError, match="damaged"):
            agents.load(SORTS, zipped(stock | {"policy.pth": planted}, path))
    with_data(stock, path, lambda data: (plant(data), data["policy_class"].update(__module__="mine")))
    with pytest.raises(ValueError, match="runs code from the file"):
        agents.load(SORTS, path)
    assert not marker.exists()
    with pytest.raises(ValueError, match="could not load"):
        agents.load(SORTS, path, trust=True)
    assert marker.exists()


def test_another_version_and_no_stamp(stock, tmp_path):
    def age(data):
        stamp = json.loads(data["observation_space"]["duel_stamp"])
        data["observation_space"]["duel_stamp"] = json.dumps(stamp | {"version": 7})

    with pytest.raises(ValueError, match="version 7 of sorts, not version 0"):
        agents.load(SORTS, with_data(stock, tmp_path / "a.zip", age))
    path = with_data(stock, tmp_path / "a.zip", lambda data: data["observation_space"].pop("duel_stamp"))
    report = agents.evaluate(SORTS, path, games=2)
    assert report.to_dict()["verified"] is False
    assert "unverified" in str(report)
    with pytest.raises(ValueError, match="has 76 inputs and 8 actions, but Mainspring"):
        agents.load(MAINSPRING, path)


def test_a_truncated_or_foreign_zip(stock, tmp_path):
    path = tmp_path / "a.zip"
    whole = zipped(stock, path).read_bytes()
    for data in (b"", whole[:3], whole[: len(whole) // 2], whole[:-30], whole.replace(b"gamma", b"gamme")):
        path.write_bytes(data)
        with pytest.raises(ValueError, match="truncated, damaged or not a stable-baselines3 checkpoint"):
            agents.load(SORTS, path)
    with pytest.raises(ValueError, match="not a stable-baselines3 checkpoint"):
        agents.load(SORTS, zipped({"notes.txt": "hello"}, path))


def test_a_models_other_files_are_named_for_what_they_are(tmp_path):
    torch.save({}, tmp_path / "policy.pth")
    (tmp_path / "statistics.pkl").write_bytes(pickle.dumps({}))
    for name, cause in (("policy.pth", "give the zip of `model.save`"), ("statistics.pkl", "as its normaliser")):
        with pytest.raises(ValueError, match=cause):
            agents.load(SORTS, tmp_path / name)


def test_a_zip_that_unpacks_to_too_much_is_refused_unopened(stock, tmp_path, monkeypatch):
    monkeypatch.setattr(zip_file, "MAX_FILE_BYTES", 1 << 20)
    path, bomb = tmp_path / "a.zip", bytes(16 << 20)
    nested = zipped({"archive/data.pkl": bomb}, io.BytesIO(), zipfile.ZIP_DEFLATED).getvalue()
    for files in ({"data": bomb}, {"policy.pth": nested}):
        with pytest.raises(ValueError, match="the limit is 1,048,576"):
            agents.load(SORTS, zipped(stock | files, path, zipfile.ZIP_DEFLATED))

    for method in (zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2):  # one that lies about its size
        honest = zipped({"data": bomb}, io.BytesIO(), method).getvalue()
        path.write_bytes(honest.replace(struct.pack("<I", len(bomb)), struct.pack("<I", 100)))
        tracemalloc.start()
        with pytest.raises(ValueError, match="damaged"):
            agents.load(SORTS, path)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 1 << 20

    torch.save({"weight": torch.zeros(1).expand(10**5, 10**5)}, weights := io.BytesIO())
    with pytest.raises(ValueError, match="larger than the limit"):
        agents.load(SORTS, zipped(stock | {"policy.pth": weights.getvalue()}, path))


def test_tensors_are_read_as_pytorch_reads_them():
    whole = torch.arange(70_000.0).reshape(700, 100)
    state = {"whole": whole, "view": whole[5:20:3, 7:].T, "scalar": torch.tensor(3), "empty": torch.zeros(0, 3)}
    state |= {f"{dtype} {n}": whole[n].to(dtype) for dtype in (torch.half, torch.double, torch.bool) for n in range(30)}
    torch.save(state, file := io.BytesIO())
    arrays = safe_pickle.read(file.getvalue())
    assert list(arrays) == list(state)
    for name, tensor in state.items():
        np.testing.assert_array_equal(arrays[name], tensor.numpy(), strict=True)


@pytest.mark.parametrize("protocol", [4, 5])
def test_stored_observations_are_read_as_numpy_reads_them(protocol):
    whole = np.arange(24.0).reshape(4, 6)
    for array in (whole, whole.T, whole[::2, 1::2], whole.astype(np.float32), whole.astype(np.int8)):
        for seen in (array, collections.OrderedDict(action_mask=whole, observation=array)):
            np.testing.assert_array_equal(safe_pickle.observations(pickle.dumps(seen, protocol)), array, strict=True)
    with pytest.raises(ValueError, match="not real numbers"):
        safe_pickle.observations(pickle.dumps(whole.astype(object), protocol))


def test_a_pickle_cannot_claim_memory_that_it_does_not_fill():
    slot, size = (2**24).to_bytes(4, "little"), (2**28).to_bytes(8, "little")
    for claim in (pickle.NONE + pickle.LONG_BINPUT + slot, pickle.BYTEARRAY8 + size):
        with pytest.raises(ValueError, match=r"larger than the limit|but only 1 remain"):
            safe_pickle.read(zipped({"archive/data.pkl": claim + pickle.STOP}, io.BytesIO()).getvalue())


def assert_loads_or_is_refused(path):
    try:
        agent = agents.load(SORTS, path)
    except ValueError as error:
        assert 10 < len(str(error)) < 1000
    else:
        assert agent.policy(np.zeros((1, 76), np.float32), np.ones((1, 8), bool)).shape == (1, 8)


@settings(max_examples=200)
@given(st.data(), JSON)
def test_any_metadata_gives_an_agent_or_a_clear_error(stock, tmp_path_factory, data, value):
    original = json.loads(stock["data"])
    read = ("policy_class", "policy_kwargs", "observation_space", "action_space", "_last_obs", "_last_original_obs")
    text = json.dumps(edited(data, {key: original[key] for key in read}, value))
    assert_loads_or_is_refused(zipped(stock | {"data": text}, tmp_path_factory.getbasetemp() / "fuzzed.zip"))


@settings(max_examples=200)
@given(st.lists(st.tuples(st.integers(0, 10_000), st.integers(0, 255)), min_size=1, max_size=3))
def test_any_index_of_tensors_gives_an_agent_or_a_clear_error(stock, tmp_path_factory, changes):
    with zipfile.ZipFile(io.BytesIO(stock["policy.pth"])) as archive:
        files = {name: bytearray(archive.read(name)) for name in archive.namelist()}
    (index,) = (data for name, data in files.items() if name.endswith("data.pkl"))
    for place, byte in changes:
        index[place % len(index)] = byte
    weights = zipped(files, io.BytesIO()).getvalue()
    assert_loads_or_is_refused(zipped(stock | {"policy.pth": weights}, tmp_path_factory.getbasetemp() / "fuzzed.zip"))
