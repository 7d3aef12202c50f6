"""What the C header and the Python and JavaScript packages must all do."""

import numpy as np
import pytest

DTYPES_BY_SIZE = {
    1: "f8e4m3fn f8e5m2 i4 u4 i8 u8",
    2: "f16 bf16 i16 u16",
    4: "f32 i32 u32",
    8: "f64 i64 u64",
}
SINGLES = {"mode": "plain", "float": "0.10000000149011612", "int": "-3", "bool": "true"}


def copies(driver, dtype="u8", size=1, shape=(3,), name="sample copy", extra=()):
    x = np.random.default_rng(1).integers(0, 256**size, shape, f"u{size}")
    status, outputs = driver.run(name, {}, {"x": (dtype, x)}, {"y": (dtype, x)}, extra)
    return status == "ok" and np.array_equal(outputs["y"], x)


def singles(driver, params):
    return driver.run("sample singles", params, outputs={"y": ("f64", np.empty(4))})


def test_greeting_names_the_target_kernels_references_and_facts(driver, flavour, target):
    expected = {
        f"target {target}",
        "kernel sample copy",
        "reference custom.copy",
        "fact sample two lines",
    }
    assert expected <= set(driver.greeting)
    facts = {line.split()[1] for line in driver.greeting if line.startswith("fact ")}
    assert {"python": "python", "js": "node"}.get(flavour, "compiler") in facts
    assert "libc" in facts or flavour == "js" or "wasm32" in flavour
    assert not any("@reference" in line for line in driver.greeting)


def test_a_driver_with_marks_names_its_process_and_survives_them_with_no_debugger(driver, flavour):
    has_marks = flavour != "js" and "wasm32" not in flavour and "cortex" not in flavour
    assert ("feature marks" in driver.greeting) == has_marks
    assert (f"process {driver.pid}" in driver.greeting) == has_marks
    assert copies(driver, extra=["mark"])


def test_every_dtype_and_shape_keeps_its_bits(driver):
    for size, dtypes in DTYPES_BY_SIZE.items():
        for dtype in dtypes.split():
            for shape in (), (0,), (2, 0, 3), (17,), (1,) * 11 + (2, 3):
                assert copies(driver, dtype, size, shape), (dtype, shape)
    assert driver.close()[:2] == (0, b"")


def test_large_blocks_and_many_small_calls_share_one_process(driver, flavour):
    large = 1 << (18 if "cortex" in flavour else 20)
    assert copies(driver, "f32", 4, (large,))
    assert all(copies(driver, shape=(i % 40,)) for i in range(2000))
    assert copies(driver, "f64", 8, (large,))


def test_tensors_go_by_name_and_travel_in_the_requests_order(driver):
    a, b = ("f32", np.float32([1.5, -2])), ("i8", np.int8([10, 10, -3]))
    _, outputs = driver.run("sample swap", {}, {"b": b, "a": a}, {"second": b, "first": a})
    assert outputs["first"].tolist() == [1.5, -2]
    assert outputs["second"].tolist() == [10, 10, -3]


def test_the_reference_answers_under_its_own_name(driver):
    assert copies(driver, name="@reference custom.copy")


def test_unknown_header_lines_are_skipped(driver):
    assert copies(driver, extra=["hint", "inputs are elsewhere", "x" * 100_000])


@pytest.mark.parametrize("repeats", [0, 1, 3000])
def test_lists_are_exact_at_any_length(driver, repeats):
    floats = [2.0, 1e-8, 0.10000000149011612, 5e-324, -0.0, np.inf, -np.inf, np.nan] * repeats
    ints = [0, -(2**63), 2**63 - 1] * repeats
    params = {"floats": " ".join(map(repr, floats)), "ints": " ".join(map(str, ints))}
    expected = {"floats": ("f64", np.float64(floats)), "ints": ("i64", np.int64(ints))}
    _, outputs = driver.run("sample lists", params, outputs=expected)
    assert list(map(repr, outputs["floats"].tolist())) == list(map(repr, floats))
    assert outputs["ints"].tolist() == ints


def test_single_parameters(driver):
    assert singles(driver, SINGLES)[1]["y"].tolist() == [np.float32(0.1), -3, 1, 0]
    changed = SINGLES | {"bool": "false", "optional": ""}
    assert singles(driver, changed)[1]["y"].tolist()[2:] == [0, 1]


def test_what_the_kernel_does_not_take_is_declined(driver):
    status, _ = singles(driver, SINGLES | {"float": "1.0 2.0"})
    assert status == "unsupported float has 2 values, and the kernel takes one"
    status, _ = singles(driver, SINGLES | {"mode": "odd"})
    assert status == "unsupported mode is odd, and the kernel takes plain"
    x = np.zeros(2, np.uint8)
    status, _ = driver.run("sample copy", {}, {"x": ("u8", x)}, {"y": ("u4", x)})
    assert status == "unsupported y is u4, and the kernel takes u8"
    assert copies(driver)


def test_a_missing_or_malformed_parameter_is_an_error(driver):
    for key, value in ("float", "1.5x"), ("int", "2.0"), ("bool", "yes"):
        status, _ = singles(driver, SINGLES | {key: value})
        assert status.startswith("error ") and f"'{value}'" in status
    status, _ = singles(driver, {})
    assert status.startswith("error ") and status.endswith("the request has no param mode")


def test_replies_without_outputs_stay_on_one_line_and_end_that_call_only(driver):
    text = {"text": "100%25%20caf%C3%A9%0A%0Aok"}
    assert driver.run("sample refuse", {"text": "scale_count"})[0] == "refused scale_count"
    assert driver.run("sample decline", text)[0] == "unsupported <100% café  ok>"
    assert driver.run("sample decline", {"text": ""})[0] == "unsupported <>"
    assert driver.run("sample decline", {"text": "a" * 9000})[0] == f"unsupported <{'a' * 9000}>"
    status, _ = driver.run("sample fail", text)
    assert status.startswith("error ") and status.endswith("<100% café  ok>")
    assert copies(driver)
    assert driver.close()[:2] == (0, b"")


def test_a_request_for_no_known_kernel_is_an_error_after_its_inputs_are_read(driver):
    assert driver.ask(b"run other copy\ninput x u8 2\n\n\n\n") == "error other does not offer copy"
    assert driver.ask(b"input x u8 1\n\nx") == "error the request names no kernel and op"
    assert copies(driver)


def test_stray_printing_stays_off_the_protocol(driver, flavour):
    if "wasm32" in flavour:
        pytest.skip("WASI cannot redirect stdout")
    if "cortex" in flavour:
        pytest.skip("a board can redirect only stdio, which test_board.py covers")
    assert driver.banner == b"flushed half line\n"
    assert driver.run("sample noisy")[0] == "ok"
    assert copies(driver)
    status, surplus, log = driver.close()
    assert (status, surplus) == (0, b"")
    expected = ["buffered noise", "raw noise"]
    # Node keeps no text back, so none can be waiting when the driver starts.
    expected += [] if flavour == "js" else ["buffered early"]
    expected += ["early from C", "noise from C"] if flavour == "python" else []
    assert [text for text in expected if text not in log] == []


@pytest.mark.parametrize(
    ("request_bytes", "complaint"),
    [
        (b"run sample copy\n", "input ended inside a request's header"),
        (b"run sample copy\ninput x f32 2\n\n1234", "input ended inside tensor x"),
        (b"run sample copy\ninput x f128 2\n\n", "unknown dtype 'f128'"),
        (b"run sample copy\ninput x\n\n", "tensor x has no dtype"),
        (b"run sample copy\ninput x u8 -1\n\n", "tensor x has the dimension '-1'"),
    ],
)
def test_a_broken_stream_ends_the_driver(driver, request_bytes, complaint):
    status, surplus, log = driver.close(request_bytes)
    assert (status, surplus) == (2, b"")
    assert complaint in log


@pytest.mark.parametrize(
    ("offer", "complaint"),
    [
        (["sample", "copy"], "sample offers copy twice"),
        (["two words", "copy"], "the name 'two words' must be one word"),
        (["sample", ""], "the name '' must be one word"),
    ],
)
def test_a_bad_offer_ends_the_driver_before_it_greets(start, flavour, offer, complaint):
    if "cortex" in flavour:
        pytest.skip("a board has no arguments")
    driver = start(flavour, *offer)
    status, _, log = driver.close()
    assert status != 0 and driver.greeting == []
    assert complaint in log


def test_asking_for_a_scale_that_a_tensor_lacks_declines(driver):
    x = ("f32", np.zeros(1, "f4"))
    status, _ = driver.run("sample scale", {}, {"x": x})
    assert status == "unsupported the case has no `x.scale`, and the kernel takes one"
    assert driver.run("sample scale")[0].startswith("error")


def test_a_case_with_an_extra_is_declined_unless_the_kernel_asks_for_it(driver):
    assert "feature extras" in driver.greeting
    x = ("u8", np.zeros(3, "u1"))
    declined = "unsupported the case has `{}`, and the kernel never asked for that".format

    def status(extra, params=SINGLES):
        y = {"y": ("f64", np.empty(4))}
        return driver.run("sample singles", params, outputs=y, extra=[f"extra {extra}"])[0]

    assert status("float") == status("activation int") == "ok"
    assert status("activation clamp") == declined("activation")
    assert status("multiplier", {"mode": "plain"}) == declined("multiplier")
    with_bias = driver.run("sample copy", {}, {"x": x, "bias": x}, {"y": x}, ["extra bias"])
    assert with_bias[0] == declined("bias")
    assert copies(driver, extra=["extra x"])
