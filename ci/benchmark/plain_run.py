"""Runs a model once, as an application would: plain_run.py MODEL.onnx INPUTS.npz"""

import sys

import numpy as np
import onnxruntime

session = onnxruntime.InferenceSession(sys.argv[1], providers=["CPUExecutionProvider"])
session.run(None, dict(np.load(sys.argv[2])))
