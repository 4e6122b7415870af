"""onnxruntime on one core, silent, and without telemetry."""

import os
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when onnxruntime loads

import onnxruntime


def open_session(file: bytes) -> Any:
    """An ONNX file, ready to run. onnxruntime's errors share no base but `Exception`."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
