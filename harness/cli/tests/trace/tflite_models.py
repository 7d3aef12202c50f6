"""Small TFLite models, built with LiteRT's schema."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
RELU6 = schema.ActivationFunctionType.RELU6


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


class Graph:
    def __init__(self):
        self.graph = schema.SubGraphT(tensors=[], operators=[], inputs=[], outputs=[])
        self.model = schema.ModelT(
            version=3, operatorCodes=[], subgraphs=[self.graph], buffers=[schema.BufferT()]
        )

    def tensor(self, name, shape, dtype="float32", scale=None, zero_point=0, axis=0, data=None):
        tensor = schema.TensorT(
            name=name, shape=list(shape), type=getattr(schema.TensorType, dtype.upper())
        )
        if scale is not None:
            scales = np.atleast_1d(scale).tolist()
            tensor.quantization = schema.QuantizationParametersT(
                scale=scales, zeroPoint=[zero_point] * len(scales), quantizedDimension=axis
            )
        if data is not None:
            tensor.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT(data=data.ravel().view(np.uint8)))
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def input(self, *args, **coding):
        self.graph.inputs.append(self.tensor(*args, **coding))
        return self.graph.inputs[-1]

    def constant(self, name, array, **coding):
        return self.tensor(name, array.shape, array.dtype.name, data=array, **coding)

    def add(self, op, inputs, output, options=None):
        code = getattr(schema.BuiltinOperator, op, schema.BuiltinOperator.CUSTOM)
        known = schema.OperatorCodeT(
            builtinCode=code, deprecatedBuiltinCode=min(code, 127), customCode=op
        )
        operator = schema.OperatorT(
            opcodeIndex=len(self.model.operatorCodes),
            inputs=inputs,
            outputs=[output],
            builtinOptions=options,
        )
        if options is not None:
            operator.builtinOptionsType = getattr(
                schema.BuiltinOptions, type(options).__name__[:-1]
            )
        self.model.operatorCodes.append(known)
        self.graph.operators.append(operator)
        return output

    def giving(self, *outputs):
        self.graph.outputs = list(outputs)
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())


def classifier(form):
    """A convolution, a depthwise one, and a dense layer. Its `form` is float, f16, dynamic or static."""
    graph = Graph()
    is_static = form == "static"
    step = 0.04

    def activations(name, shape, add=graph.tensor):
        return (
            add(name, shape, "int8", scale=step, zero_point=-9) if is_static else add(name, shape)
        )

    def weights(name, shape, axis):
        values = normal(*shape, seed=len(name)) * np.float32((shape[axis] / np.prod(shape)) ** 0.5)
        bias = normal(shape[axis], seed=1) / 4
        if form == "f16":
            narrow = graph.constant(f"{name}/f16", values.astype(np.float16))
            stored = graph.add("DEQUANTIZE", [narrow], graph.tensor(f"{name}/weights", shape))
        elif form == "float":
            stored = graph.constant(f"{name}/weights", values)
        else:
            scales = abs(values).max(tuple(set(range(len(shape))) - {axis}), keepdims=True) / 127
            codes = np.rint(values / scales).astype(np.int8)
            stored = graph.constant(f"{name}/weights", codes, scale=scales.ravel(), axis=axis)
        if not is_static:
            return [stored, graph.constant(f"{name}/bias", bias)]
        scales = scales.ravel() * np.float32(step)
        return [
            stored,
            graph.constant(f"{name}/bias", np.rint(bias / scales).astype(np.int32), scale=scales),
        ]

    x = activations("x", [1, 16, 16, 3], graph.input)
    options = schema.Conv2DOptionsT(
        padding=SAME, strideH=1, strideW=1, fusedActivationFunction=RELU6
    )
    x = graph.add(
        "CONV_2D",
        [x, *weights("conv", [16, 3, 3, 3], 0)],
        activations("conv", [1, 16, 16, 16]),
        options,
    )
    options = schema.DepthwiseConv2DOptionsT(padding=SAME, strideH=1, strideW=1, depthMultiplier=1)
    x = graph.add(
        "DEPTHWISE_CONV_2D",
        [x, *weights("depthwise", [1, 3, 3, 16], 3)],
        activations("depthwise", [1, 16, 16, 16]),
        options,
    )
    options = schema.FullyConnectedOptionsT()
    dense = [x, *weights("dense", [10, 4096], 0)]
    logits = graph.add("FULLY_CONNECTED", dense, activations("logits", [1, 10]), options)
    # A dynamic layer rounds a small difference in its input away.
    return graph.giving(logits, x) if form == "dynamic" else graph.giving(logits)


def one_operator(op, x, constants=(), options=None, rank=None):
    """LiteRT works out the lengths of the output."""
    graph = Graph()
    read = [graph.input("x", x.shape)]
    read += [graph.constant(f"constant{at}", array) for at, array in enumerate(constants)]
    if op == "TRANSPOSE_CONV":
        read = [*read[1:], read[0]]
    return graph.giving(graph.add(op, read, graph.tensor("y", [1] * (rank or x.ndim)), options))
