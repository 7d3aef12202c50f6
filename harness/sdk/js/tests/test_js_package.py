"""What only the JavaScript package does."""

import numpy as np
import pytest

X = ("f32", np.float32([1, 2, 3]))


@pytest.fixture
def flavour():
    return "js"


def returning(driver, what, outputs=("y",)):
    return driver.run("sample returns", {"what": what}, {"x": X}, dict.fromkeys(outputs, X))


def test_a_view_into_a_larger_buffer_sends_only_its_own_elements(driver):
    assert returning(driver, "view")[1]["y"].tolist() == [1, 2, 3]
    assert driver.close()[:2] == (0, b"")


def test_a_wrong_output_is_an_error_and_is_never_converted(driver):
    for what, complaint in {
        "wider": "y is f32, so it must be a Float32Array",
        "list": "y is f32, so it must be a Float32Array",
        "shorter": "y has 2 elements, not 3",
        "nothing": "the kernel returned [], not [y]",
        "surplus": "the kernel returned [y,z], not [y]",
    }.items():
        status, _ = returning(driver, what)
        assert status.startswith("error ") and status.endswith(complaint)
    assert returning(driver, "view", ["y", "z"])[0].endswith("so return an object of them")


def test_an_integer_that_a_number_would_round_is_an_error(driver):
    params = {"mode": "plain", "float": "1.0", "int": 2**53 + 1}
    assert driver.run("sample singles", params)[0].endswith("which only bigints() can hold")
