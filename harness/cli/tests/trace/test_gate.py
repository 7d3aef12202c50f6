"""When `--max-difference` passes."""

import numpy as np
import pytest
from models import FLOAT, declared, model, node, normal
from onnx import TensorProto

SCORES = np.float32([[1, 2, 3], [5, 4.5, 1]])
BEST = node("ArgMax", "scores_out", "best", axis=1)


def gate(suite, status, nodes, x, altered="a", constants=None, outputs=None):
    args = suite.write(model(nodes, declared({"x": x}), constants, outputs), x=x)
    return suite.run(status, *args, *suite.add_altered(altered), "--max-difference", 2)


@pytest.mark.parametrize(
    "nodes",
    [
        [BEST],
        [BEST, node("Cast", "best_out", "byte", to=TensorProto.UINT8)],
        [
            BEST,
            node("Cast", "best_out", "class", to=FLOAT),
            node("Concat", "scores_out class_out", "detections", axis=1),
        ],
        [BEST, node("Gather", "classes best_out", "class")],
        [node("Greater", "scores_out x", "mask")],
        [node("Hardmax", "scores_out", "one_hot")],
    ],
)
def test_no_limit_excuses_a_changed_label(suite, nodes):
    nodes, classes = [node("Abs", "x", "scores"), *nodes], np.float32([0, 1, 2])
    screen = gate(suite, 1, nodes, SCORES, "abs(1 - a)", {"classes": classes})
    assert "has other indices or labels" in screen


def test_a_limit_holds_for_floats_beside_the_same_labels_and_for_quantized_codes(suite):
    nodes = [
        node("Abs", "x", "scores"),
        BEST,
        node("QuantizeLinear", "x one", "codes"),
        node("Transpose", "codes_out", "turned"),
    ]
    outputs = ["scores_out", "best_out", "turned_out"]
    screen = gate(suite, 0, nodes, SCORES, "a + (a.size == 6)", {"one": np.float32(1)}, outputs)
    assert "turned_out differs by up to 1" in screen


def test_an_output_without_a_finite_number_fails_even_beside_one_that_has_some(suite):
    nodes = [node("Log", "x", "log"), node("Neg", "x", "neg")]
    screen = gate(suite, 1, nodes, -SCORES, outputs=["log_out", "neg_out"])
    assert "FAILED: log_out has no finite number" in screen


def test_an_empty_output_fails_unless_other_floats_were_compared(suite):
    nodes = [node("Compress", "x none", "boxes"), node("Size", "x", "n"), node("Neg", "x", "neg")]
    constants = {"none": np.zeros(6, bool)}
    screen = gate(suite, 1, nodes, SCORES, "a", constants, ["boxes_out", "n_out"])
    assert "boxes_out is empty" in screen
    gate(suite, 0, nodes, SCORES, "a", constants, ["boxes_out", "neg_out"])


def test_nans_of_other_signs_pass_but_are_not_called_identical(suite):
    screen = gate(suite, 0, [node("Log", "x", "log")], normal(9), "np.where(a != a, -a, a)")
    assert "differs only in the signs or payloads of its NaNs" in screen
    assert "bit for bit" not in screen
