"""TFLite models, on the real LiteRT."""

import sys
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from conftest import ARM, assert_saved_origins_reproduce, built_suite, copy_of
from tflite_models import RELU6, SAME, VALID, Graph, classifier, normal, one_operator

SDK = Path(__file__).resolve().parents[3] / "sdk"
sys.path += [str(SDK / "python/src"), str(SDK / "runtimes")]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return built_suite(tmp_path_factory, "litert")


@pytest.fixture
def suite(built, tmp_path):
    suite = copy_of(built, tmp_path)
    for form in ("float", "f16", "dynamic", "static"):
        (suite.root / f"{form}.tflite").write_bytes(classifier(form))
    return suite


def kind_at(trace, node):
    return next(kind for kind in trace["origins"] if node in kind["nodes"])


def test_a_dynamic_depthwise_convolution_gets_its_cause_a_remedy_and_a_case(suite):
    trace = suite.json(0, "trace", "dynamic.tflite", *ARM, "--remedies", "--save")
    assert not trace["unfaithful"]
    kind = kind_at(trace, "depthwise")
    assert kind["ops"] == [["DEPTHWISE_CONV_2D"]] * 2
    assert kind["influence"] is not None
    x86, arm = (conduct["cause"]["in_words"] for conduct in kind["parts"][0]["profiles"])
    assert "by the weights' scale and then by the activations'" in x86
    assert "by the product of the two scales" in arm
    tried = [remedy["setting"] for remedy in trace["remedies"][1:] if remedy["remaining"]]
    assert {setting.get("value") for setting in tried} >= {"none", "reference"}
    assert_saved_origins_reproduce(suite, trace, ARM)
    suite.run(0, "report", "--html", "report.html")
    assert "DEPTHWISE_CONV_2D" in (suite.root / "report.html").read_text()


def test_the_delegate_can_be_a_side_and_static_codes_are_judged_by_their_real_values(suite):
    trace = suite.json(0, "trace", "static.tflite", "--against-option", "delegate=none")
    assert [profile["side"] for profile in trace["profiles"]] == [None, "delegate=none"]
    assert trace["outputs"][0]["changed_labels"] == 0
    kind = kind_at(trace, "conv")
    assert kind["ops"] == [["CONV_2D (XNNPACK)"], ["CONV_2D"]]
    assert kind["parts"][0]["nearer"] == "x86_64"
    same = ["--option", "delegate=none", *suite.add_twin()]
    assert "identical, bit for bit" in suite.run(0, "trace", "static.tflite", *same)


def traced_convolution(suite, op, x, filters, options):
    """The words for what x86_64 and a Cortex-A76 do in it."""
    bias = normal(len(filters) if op == "CONV_2D" else x.shape[3], seed=2)
    (suite.root / "one.tflite").write_bytes(one_operator(op, x, [filters, bias], options))
    np.savez(suite.root / "x.npz", x=x)
    args = ["trace", "one.tflite", "--input", "x.npz", *suite.add_a76()]
    (kind,) = suite.json(0, *args)["origins"]
    causes = (conduct["cause"] or {} for conduct in kind["parts"][0]["profiles"])
    return [cause.get("in_words") for cause in causes]


@pytest.mark.parametrize("side", [16, 4])
def test_a_float_depthwise_convolution_gets_its_order_on_a_small_image_too(suite, side):
    options = schema.DepthwiseConv2DOptionsT(padding=SAME, strideH=1, strideW=1, depthMultiplier=1)
    x, filters = normal(1, side, side, 32), normal(1, 5, 5, 32, seed=1)
    assert traced_convolution(suite, "DEPTHWISE_CONV_2D", x, filters, options) == [
        "adds fused products column by column, starting at the bias",
        "adds fused products column by column, to 2 running sums in turn, starting at the bias",
    ]


@pytest.mark.parametrize(
    ("count", "words"), [(128, "adds fused products in order, starting at the bias"), (24, None)]
)
def test_a_walk_that_too_few_outputs_show_is_not_told_as_something_else(suite, count, words):
    options = schema.Conv2DOptionsT(padding=SAME, strideH=1, strideW=1)
    x, filters = abs(normal(1, 1, 1, 32)), normal(count, 1, 1, 32, seed=1)
    assert traced_convolution(suite, "CONV_2D", x, filters, options)[0] == words


def test_weights_of_f16_stay_with_their_nodes_and_samples_pass_a_gate(suite):
    (suite.root / "samples").mkdir()
    for seed in range(3):
        np.savez(suite.root / f"samples/{seed}.npz", x=normal(1, 16, 16, 3, seed=seed))
    args = ["trace", "f16.tflite", "--input", "samples", "--against-option", "delegate=reference"]
    trace = suite.json(0, *args, "--max-difference", "1e-3", "--max-changed", "0")
    assert [node["name"] for node in trace["nodes"]] == ["conv", "depthwise", "logits"]
    assert (trace["samples"], trace["survey"]["decisions"]["made"], trace["unfaithful"]) == (
        3,
        3,
        [],
    )
    xnnpack, own = kind_at(trace, "conv")["parts"][0]["profiles"]
    assert xnnpack["cause"]["in_words"].endswith("starting at the bias")
    assert own["cause"]["in_words"] == "adds rounded products tap by tap"
    assert "FAILED" in suite.run(1, *args, "--max-difference", "1e-12")


def test_a_quantized_model_is_compared_with_its_original_in_real_values(suite):
    trace = suite.json(0, "trace", "static.tflite", "--against", "float.tflite")
    assert not trace["unfaithful"]
    assert 0 < trace["outputs"][0]["difference"]["largest"] < 0.2
    assert {kind["verdict"]["nearer"] for kind in trace["origins"]} == {"float.tflite"}


def test_a_trace_that_changes_the_outputs_says_so(suite):
    with (suite.root / "litert_models.py").open("a") as driver:
        driver.write(
            "\nModels._fresh_whole = lambda self, call: interpreter(\n"
            "model_path=self._path(call, 'file'), experimental_op_resolver_type=litert_options.DELEGATES['reference'])\n"
        )
    assert "tracing changed logits" in suite.run(0, "trace", "float.tflite", *suite.add_twin())


def test_a_driver_that_cannot_open_the_model_is_sent_it(suite):
    with (suite.root / "litert_models.py").open("a") as driver:
        driver.write("\nimport os\nos.path.isfile = lambda path: False\n")
    assert "tracing did not change" in suite.run(0, "trace", "float.tflite", *suite.add_twin())


def test_bad_models_and_options_get_clear_errors(suite):
    twin = suite.add_twin()
    graph = Graph()
    unknown = graph.add("Frobnicate", [graph.input("x", [4])], graph.tensor("y", [4]))
    whole = classifier("float")
    for name, content, cause in [
        ("custom.tflite", graph.giving(unknown), "unresolved custom op: Frobnicate"),
        ("cut.tflite", whole[: len(whole) // 2], "truncated"),
        ("text.tflite", b"not a model", "not a TFLite model"),
        ("weights.safetensors", b"\x08\0\0\0\0\0\0\0{}      ", "no ONNX, TFLite or GGUF model"),
    ]:
        (suite.root / name).write_bytes(content)
        printed = suite.run(2, "trace", name, *twin)
        assert f"{name}: " in printed and cause in printed
    for args, cause in [
        (["--against-option", "delegate=gpu"], "not one of xnnpack, none, reference"),
        (["--against-option", "flash_attn=off"], "LiteRT has no option `flash_attn`"),
        (["--against-option", "threads=0"], "not a number from 1"),
        (["--against-option", "threads=2", "--option", "threads=2"], "changes nothing"),
        (["--prompt", "Hello", *twin], "only a GGUF model has a tokenizer"),
        (["--llama-cpp", ".", *twin], "is for GGUF models"),
    ]:
        assert cause in suite.run(2, "trace", "float.tflite", *args)


IMAGE, ROWS = normal(2, 7, 6, 4), normal(3, 8)
WINDOW = {"strideH": 2, "strideW": 1}
DILATED = {"strideH": 1, "strideW": 1, "dilationHFactor": 2}
POOL = schema.Pool2DOptionsT(padding=SAME, filterHeight=3, filterWidth=2, **WINDOW)


def ints(*values):
    return np.array(values, np.int32)


@pytest.mark.parametrize(
    ("op", "x", "constants", "options"),
    [
        (
            "CONV_2D",
            IMAGE,
            [normal(6, 3, 2, 2), normal(6)],
            schema.Conv2DOptionsT(padding=SAME, fusedActivationFunction=RELU6, **WINDOW),
        ),
        (
            "CONV_2D",
            IMAGE,
            [normal(5, 3, 3, 4), normal(5)],
            schema.Conv2DOptionsT(padding=VALID, **DILATED),
        ),
        (
            "DEPTHWISE_CONV_2D",
            IMAGE,
            [normal(1, 2, 3, 8), normal(8)],
            schema.DepthwiseConv2DOptionsT(padding=SAME, depthMultiplier=2, **WINDOW),
        ),
        (
            "TRANSPOSE_CONV",
            IMAGE,
            [ints(2, 14, 6, 3), normal(3, 3, 3, 4)],
            schema.TransposeConvOptionsT(padding=SAME, **WINDOW),
        ),
        ("FULLY_CONNECTED", ROWS, [normal(5, 8), normal(5)], schema.FullyConnectedOptionsT()),
        ("BATCH_MATMUL", ROWS, [normal(5, 8)], schema.BatchMatMulOptionsT(adjY=True)),
        ("AVERAGE_POOL_2D", IMAGE, [], POOL),
        ("MAX_POOL_2D", IMAGE, [], POOL),
        (
            "RESIZE_BILINEAR",
            IMAGE,
            [ints(10, 4)],
            schema.ResizeBilinearOptionsT(halfPixelCenters=True),
        ),
        ("RESIZE_BILINEAR", IMAGE, [ints(10, 9)], schema.ResizeBilinearOptionsT(alignCorners=True)),
        ("SOFTMAX", ROWS, [], schema.SoftmaxOptionsT(beta=0.5)),
        ("GELU", ROWS, [], schema.GeluOptionsT(approximate=True)),
        ("GELU", ROWS, [], schema.GeluOptionsT()),
        ("LEAKY_RELU", ROWS, [], schema.LeakyReluOptionsT(alpha=0.2)),
        ("MEAN", IMAGE, [ints(1, 2)], schema.ReducerOptionsT(keepDims=True)),
        ("SUM", IMAGE, [ints(-1)], schema.ReducerOptionsT(keepDims=True)),
        ("CONCATENATION", ROWS, [ROWS], schema.ConcatenationOptionsT(axis=1)),
        ("RESHAPE", ROWS, [ints(4, 6)], None),
        ("TRANSPOSE", ROWS, [ints(1, 0)], None),
        ("PAD", ROWS, [ints([1, 0], [0, 2])], None),
        ("L2_NORMALIZATION", ROWS, [], schema.L2NormOptionsT()),
        *((op, ROWS, [normal(8)], None) for op in ["SUB", "DIV", "SQUARED_DIFFERENCE", "PRELU"]),
        *(
            (op, ROWS, [], None)
            for op in ["ELU", "HARD_SWISH", "LOGISTIC", "LOG_SOFTMAX", "RELU6", "TANH"]
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_evaluation_in_f64_agrees_with_litert_up_to_rounding(op, x, constants, options):
    from litert_exact import evaluate
    from litert_pieces import Source

    content = one_operator(op, x, constants, options)
    model = Interpreter(
        model_content=content, experimental_op_resolver_type=OpResolverType.BUILTIN_REF
    )
    model.allocate_tensors()
    model.set_tensor(0, x)
    model.invoke()
    output = model.get_output_details()[0]["index"]
    reals = evaluate(Source(content), [0], {0: x})[output]
    np.testing.assert_allclose(reals, model.get_tensor(output), rtol=1e-5, atol=1e-5, strict=False)
    assert reals.shape == model.get_tensor(output).shape
