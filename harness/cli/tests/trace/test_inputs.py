"""Models and inputs as people have them, and what is said of wrong ones."""

import models
import numpy as np
import onnx
import pytest
from conftest import ARM
from models import FLOAT, model, node, normal

EXPECTED = "`ids` as int64 [batch, tokens]"


def root_mean_square(suite, *args):
    trace = suite.json(0, "trace", *args, *suite.add_variant("twin"), "--max-difference", 0)
    assert trace["unfaithful"] == []
    return trace["outputs"][0]["root_mean_square"]


def expected_of_exact(x):
    return pytest.approx(np.sqrt(np.mean(np.maximum(x + normal(512, seed=1), 0) ** 2)), rel=1e-5)


def test_every_way_to_save_an_array_gives_the_same_input(suite):
    x = normal(3, 512)
    suite.write(models.exact(), x=x)
    np.save(suite.root / "a=b.npy", np.asfortranarray(x.astype(">f4")))
    np.savez_compressed(suite.root / "unnamed.npz", x)
    for source in ["inputs.npz", "x=a=b.npy", "a=b.npy", "x=unnamed.npz"]:
        assert root_mean_square(suite, "model.onnx", "--input", source) == expected_of_exact(x)


def test_generated_inputs_follow_the_seed_the_table_and_the_other_inputs(suite):
    suite.write(models.tokens())
    values = [root_mean_square(suite, "model.onnx", "--seed", seed) for seed in (1, 1, 2)]
    assert values[0] == values[1] != values[2]

    args = ["trace", "model.onnx", "--seed", 0, *suite.add_variant("twin")]
    np.save(suite.root / "ids.npy", np.zeros((2, 5), np.int64))
    for choice in (["--shape", "ids=2,5"], ["--input", "ids=ids.npy"]):
        mask = suite.json(0, *args, *choice)["inputs"][1]
        assert mask == {"name": "attention_mask", "shape": [2, 5], "is_generated": True}


def test_an_input_replaces_the_value_that_the_model_has_for_it(suite):
    nodes = [node("Add", "x w", "add")]
    inputs = {"x": (FLOAT, [2]), "w": (FLOAT, [2])}
    adding = model(nodes, inputs, {"w": np.float32([3, 3])})
    zeros = np.zeros(2, np.float32)
    assert root_mean_square(suite, *suite.write(adding, x=zeros)[1:]) == 3
    assert root_mean_square(suite, *suite.write(adding, x=zeros, w=zeros + 5)[1:]) == 5


IDS = np.zeros((1, 4), np.int64)


@pytest.mark.parametrize(
    ("inputs", "messages"),
    [
        ({"ids": IDS}, ["no value is given for `attention_mask`", EXPECTED, "--seed"]),
        ({"ids": IDS.astype(np.int32)}, ["this is int32 [1, 4]", EXPECTED]),
        ({"ids": IDS[0]}, ["this is int64 [4]", EXPECTED]),
        ({"id": IDS}, ["there is no input `id`", EXPECTED]),
        ({"ids": IDS + 3, "attention_mask": IDS}, ["the model does not run", "embed"]),
    ],
)
def test_a_wrong_input_names_what_the_model_expects(suite, inputs, messages):
    error = suite.run(2, *suite.write(models.tokens(), **inputs), *suite.add_variant("twin"))
    for message in messages:
        assert message in error


def test_wrong_options_and_damaged_input_files_are_refused(suite):
    args = suite.write(models.exact(), x=normal(1, 512))
    np.save(suite.root / "x.npy", normal(1, 512))
    assert "given twice" in suite.run(2, *args, "--input", "x.npy")
    assert "not [2, 3]" in suite.run(2, *args[:2], "--seed", 0, "--shape", "x=2,3")
    assert "over the limit" in suite.run(2, *args[:2], "--seed", 0, "--shape", "x=9999999999,512")
    assert "not negative" in suite.run(2, *args, "--max-difference", "nan")
    for name in ("x.npy", "inputs.npz"):
        file = suite.root / name
        file.write_bytes(file.read_bytes()[:-100])
        error = suite.run(2, *args[:2], "--input", name)
        assert name in error
        assert "truncated" in error


def test_a_model_that_is_cut_anywhere_is_refused(suite):
    whole = models.exact()
    opsets = sum(it.ByteSize() + 2 for it in whole.opset_import)
    content = whole.SerializeToString()
    for length in (0, 2, 100, len(content) - opsets, len(content) - 1):
        (suite.root / "cut.onnx").write_bytes(content[:length])
        assert "cut.onnx: this is truncated" in suite.run(2, "trace", "cut.onnx", "--seed", 0)


def save_externally(folder, traced, location=None):
    """With a `location`, the model then claims that its weights are there."""
    (folder / "data").mkdir(parents=True)
    onnx.save(traced, folder / "m.onnx", save_as_external_data=True, location="data/w.bin")
    if location:
        content = (folder / "m.onnx").read_bytes()
        saved = onnx.load_from_string(content)
        for tensor in onnx.external_data_helper._get_all_tensors(saved):
            for entry in tensor.external_data:
                entry.value = location if entry.key == "location" else entry.value
        (folder / "m.onnx").write_bytes(saved.SerializeToString())


def test_external_weights_are_used_and_a_truncated_file_of_them_is_refused(suite):
    x = normal(2, 512)
    np.save(suite.root / "x.npy", x)
    save_externally(suite.root / "model", models.exact())
    assert root_mean_square(suite, "model/m.onnx", "--input", "x.npy") == expected_of_exact(x)

    (suite.root / "model/data/w.bin").write_bytes(b"short")
    error = suite.run(2, "trace", "model/m.onnx", "--seed", 0, *ARM)
    assert "data/w.bin is truncated" in error


@pytest.mark.parametrize("build", [models.exact, models.branches])
@pytest.mark.parametrize("location", ["../outside.bin", "{root}/outside.bin", "link.bin"])
def test_external_weights_may_not_lie_outside_the_models_folder(suite, build, location):
    save_externally(suite.root / "model", build(), location.format(root=suite.root))
    (suite.root / "model/data/w.bin").rename(suite.root / "outside.bin")
    (suite.root / "model/link.bin").symlink_to("../outside.bin")
    assert "outside the model's folder" in suite.run(2, "trace", "model/m.onnx", "--seed", 0)
