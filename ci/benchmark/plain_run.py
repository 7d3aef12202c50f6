"""Runs an ONNX or TFLite model once, as an application would: plain_run.py MODEL INPUTS.npz"""

import sys

import numpy as np

model, inputs = sys.argv[1], dict(np.load(sys.argv[2]))
if model.endswith(".tflite"):
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_path=model)
    interpreter.allocate_tensors()
    for given in interpreter.get_input_details():
        interpreter.set_tensor(given["index"], inputs[given["name"]])
    interpreter.invoke()
else:
    import onnxruntime

    onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"]).run(None, inputs)
