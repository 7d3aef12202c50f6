"""What only the Python package does."""

import numpy as np
import pytest

X = np.float32([[1, 2], [3, 4]])


@pytest.fixture
def flavour():
    return "python"


def returns(driver, what, **outputs):
    outputs = {name: ("f32", like) for name, like in outputs.items()}
    return driver.run("sample returns", {"what": what}, {"x": ("f32", X)}, outputs)


def test_a_strided_view_is_sent_row_major(driver):
    assert returns(driver, "transposed", y=X)[1]["y"].tolist() == [[1, 3], [2, 4]]


def test_a_numpy_scalar_is_a_scalar_tensor(driver):
    assert returns(driver, "scalar", y=np.float32(0))[1]["y"].tolist() == 10


@pytest.mark.parametrize(
    ("what", "complaint"),
    [
        ("wider", "TypeError: y has dtype float64, not float32"),
        ("swapped", "TypeError: y has dtype >f4, not float32"),
        ("flat", "ValueError: y has shape (4,), not (2, 2)"),
        ("scalar", "ValueError: y has shape (), not (2, 2)"),
        ("list", "TypeError: y is a list, not a NumPy array"),
        ("nothing", "ValueError: the kernel returned [], not ['y']"),
        ("surplus", "ValueError: the kernel returned ['y', 'z'], not ['y']"),
    ],
)
def test_a_wrong_result_is_an_error_and_never_converted(driver, what, complaint):
    assert returns(driver, what, y=X)[0] == f"error {complaint}"
    assert returns(driver, "transposed", y=X)[0] == "ok"


def test_one_array_does_not_stand_for_several_outputs(driver):
    status, _ = returns(driver, "transposed", y=X, z=X)
    assert status == "error TypeError: the outputs are ['y', 'z'], so return a dict of them"


def test_an_exceptions_traceback_goes_to_stderr(driver):
    driver.run("sample fail", {"text": "why"})
    assert "in fail\n" in driver.close()[2]


def test_once_a_kernel_has_said_what_to_watch_only_its_first_such_block_is_marked(driver):
    assert driver.run("sample narrow")[0] == "unsupported outside first outside second"
    status, _ = driver.run("sample narrow", extra=["mark"])
    assert status == "unsupported outside mark first mark outside second"
