"""Small models, with origins and amplifiers in known places."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

FLOAT = TensorProto.FLOAT


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def node(op, inputs, name, **attributes):
    """Its output is called NAME_out."""
    return helper.make_node(op, inputs.split(), [f"{name}_out"], name, **attributes)


def graph(nodes, inputs, constants=None, outputs=None):
    """`inputs` gives each a type and a shape. The output is the last node's, unless they are named."""
    declared = [helper.make_tensor_value_info(name, *it) for name, it in inputs.items()]
    results = [helper.make_empty_tensor_value_info(it) for it in outputs or nodes[-1].output]
    stored = [numpy_helper.from_array(np.asarray(v), k) for k, v in (constants or {}).items()]
    return helper.make_graph(nodes, "test", declared, results, stored)


def model(*args, **kwargs):
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph(*args, **kwargs), opset_imports=opsets, ir_version=10)


def declared(inputs):
    """The types and shapes of some arrays, as `graph` takes them."""
    return {k: (helper.np_dtype_to_tensor_dtype(v.dtype), v.shape) for k, v in inputs.items()}


def side_by_side(nodes, inputs, constants=None):
    """Every node's result is an output. `inputs` are arrays."""
    return model(nodes, declared(inputs), constants, [each.output[0] for each in nodes])


def exact():
    """Every step is one correctly rounded operation."""
    nodes = [node("Add", "x w", "add"), node("Relu", "add_out", "relu")]
    return model(nodes, {"x": (FLOAT, ["batch", 512])}, {"w": normal(512, seed=1)})


def norm_then_quantize():
    """The two architectures normalize in different ways, and then some values round differently."""
    nodes = [
        node("Relu", "x", "before"),
        node("LayerNormalization", "before_out gain", "norm"),
        node("Neg", "norm_out", "negate"),
        node("QuantizeLinear", "negate_out step zero", "quantize"),
        node("DequantizeLinear", "quantize_out step zero", "dequantize"),
    ]
    constants = {"gain": np.ones(256, np.float32), "step": np.float32(2**-11), "zero": np.int16(0)}
    return model(nodes, {"x": (FLOAT, ["batch", 256])}, constants)


def scaled_product():
    """Arm fuses the multiply and the add that follow the integer sums."""
    product = node("DynamicQuantizeMatMul", "x w scale zero bias", "dense", domain="com.microsoft")
    constants = {
        "w": (normal(64, 96, seed=1) * 12).astype(np.int8),
        "scale": np.float32(0.0123),
        "zero": np.int8(0),
        "bias": normal(96, seed=2),
    }
    softmax = node("Softmax", "x", "softmax")
    return model(
        [softmax, product], {"x": (FLOAT, [8, 64])}, constants, ["softmax_out", "dense_out"]
    )


def convolutions(size=12):
    """On x86 the runtime keeps these images in blocks of channels, and on Arm it does not."""
    nodes = [
        node("Conv", "x w1 b", "first", pads=[1] * 4),
        node("BatchNormalization", "first_out variance b b variance", "batch_norm"),
        node("Relu", "batch_norm_out", "relu"),
        node("Conv", "relu_out w2 b", "second", pads=[1] * 4),
        node("Add", "second_out relu_out", "residual"),
        node("Relu", "residual_out", "last_relu"),
        node("MaxPool", "last_relu_out", "pool", kernel_shape=[2, 2], strides=[2, 2]),
        node("Flatten", "pool_out", "flatten"),
    ]
    constants = {
        "w1": normal(32, 3, 3, 3, seed=1),
        "w2": normal(32, 32, 3, 3, seed=2),
        "b": normal(32, seed=3),
        "variance": np.abs(normal(32, seed=4)) + 1,
    }
    return model(nodes, {"x": (FLOAT, [1, 3, size, size])}, constants)


def quantized_convolution():
    """Bright pixels times large weights, so that two products overflow 16 bits."""
    names = "x one x_zero w one w_zero step y_zero b"
    constants = {
        "one": np.float32(1),
        "x_zero": np.uint8(0),
        "w": np.random.default_rng(0).integers(-127, 128, (16, 8, 3, 3), np.int8),
        "w_zero": np.int8(0),
        "step": np.float32(4096),
        "y_zero": np.uint8(128),
        "b": np.arange(16, dtype=np.int32),
    }
    convolution = node("QLinearConv", names, "conv", pads=[1] * 4, strides=[2, 2])
    return model([convolution], {"x": (TensorProto.UINT8, [1, 8, 6, 6])}, constants)


def branches():
    """The branch that is taken has an origin in it, and reads a tensor of the graph around it."""
    taken = graph([node("LayerNormalization", "relu_out gain", "inner")], {}, {"gain": normal(512)})
    other = graph([node("Neg", "relu_out", "other")], {})
    nodes = [
        node("Relu", "x", "relu"),
        node("Not", "skip", "not"),
        node("If", "not_out", "choose", then_branch=taken, else_branch=other),
        helper.make_node("SplitToSequence", ["choose_out"], ["rows"], "split"),
        node("ConcatFromSequence", "rows", "join", axis=0),
    ]
    return model(nodes, {"x": (FLOAT, [4, 512]), "skip": (TensorProto.BOOL, [])})


def tokens():
    nodes = [
        node("Gather", "table ids", "embed"),
        node("Cast", "attention_mask", "cast", to=FLOAT),
        node("ReduceMax", "cast_out", "most"),
        node("Mul", "embed_out most_out", "masked"),
    ]
    ids = (TensorProto.INT64, ["batch", "tokens"])
    return model(nodes, {"ids": ids, "attention_mask": ids}, {"table": normal(3, 128)})


def decoder():
    """It counts upward, modulo 8. A wrong mask, position or cache would spoil its scores."""
    past = "past_key_values.0.key"
    nodes = [
        node("Gather", "table input_ids", "embed"),
        helper.make_node("Concat", [past, "embed_out"], ["present.0.key"], "append", axis=1),
        node("ReduceSum", "present.0.key", "cached"),
        node("ReduceSum", "attention_mask", "masked"),
        node("ReduceMax", "position_ids", "last"),
        node("Cast", "cached_out", "count", to=TensorProto.INT64),
        node("Sub", "count_out masked_out", "by_mask"),
        node("Sub", "count_out last_out", "by_position"),
        node("Sub", "by_position_out by_mask_out", "one"),
        node("Equal", "one_out expected", "is_right"),
        helper.make_node("Where", ["is_right_out", "embed_out", "zero"], ["logits"], "choose"),
    ]
    ids = (TensorProto.INT64, ["batch", "tokens"])
    inputs = {
        "input_ids": ids,
        "position_ids": ids,
        "attention_mask": (TensorProto.INT64, ["batch", "total"]),
        past: (FLOAT, ["batch", "past", 8]),
    }
    table = np.roll(np.eye(8, dtype=np.float32), 1, 1)
    constants = {"table": table, "expected": np.int64(1), "zero": np.float32(0)}
    return model(nodes, inputs, constants, ["logits", "present.0.key"])


def low_bit_product():
    """At this level of accuracy, each CPU rounds the activations in its own way."""
    random = np.random.default_rng(0)
    sizes = {"K": 256, "N": 64, "bits": 4, "block_size": 32, "accuracy_level": 4}
    product = node("MatMulNBits", "x codes scales", "dense", domain="com.microsoft", **sizes)
    constants = {
        "codes": random.integers(0, 256, (64, 8, 16), np.uint8),
        "scales": random.uniform(0.01, 0.02, (64, 8)).astype(np.float32),
    }
    return model([product], {"x": (FLOAT, [4, 256])}, constants)


def dense_in_f16():
    """x86 has no f16 kernel for the product, and a Cortex-A76 has."""
    nodes = [
        node("LayerNormalization", "x gain", "norm"),
        node("MatMul", "norm_out w", "product"),
        node("Add", "product_out b", "bias"),
    ]
    constants = {"gain": np.ones(64), "w": normal(64, 64) / 8, "b": normal(64, seed=1)}
    constants = {name: value.astype(np.float16) for name, value in constants.items()}
    return model(nodes, {"x": (TensorProto.FLOAT16, [1, 8, 64])}, constants)
