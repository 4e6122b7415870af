"""From a torch module to the bytes of an ONNX file."""

import io
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict

import onnx
import torch
from torch import Tensor, nn

from bnn.runtime.grid import Grid

FORMAT_VERSION = "1"
OPSET = 20


def export(
    module: nn.Module,
    example: Sequence[Tensor],
    inputs: Sequence[str],
    outputs: Sequence[str],
    metadata: Mapping[str, str],
) -> bytes:
    """Trace `module(*example)` in evaluation mode. Every first axis is `vehicle`, of any length.

    Branches on values and `len(tensor)` are frozen by tracing: use `torch.where` and `.shape`.
    The same weights give the same bytes, which hold no path of the machine that made them.
    """
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter takes a hundredth of the time of its successor, which would cost a
        # city minutes, and it records no stack traces. It warns of its age and of every constant.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module,
            tuple(example),
            buffer,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            input_names=inputs,
            output_names=outputs,
            dynamic_axes={name: {0: "vehicle"} for name in (*inputs, *outputs)},
        )
    model = onnx.load_from_string(buffer.getvalue())
    onnx.helper.set_model_props(model, {"format_version": FORMAT_VERSION, **metadata})
    data: bytes = model.SerializeToString(deterministic=True)
    return data


def grid_metadata(grid: Grid) -> dict[str, str]:
    """`rows`, `columns`, `taps` and `bandwidth_hz`, as a student's file holds them."""
    return {name: str(value) for name, value in asdict(grid).items()}


def export_student(module: nn.Module, grid: Grid, label: str = "") -> bytes:
    """A student's file, from a module on the CPU.

    The module takes ADCPMs [vehicle, beam, tap] and returns the mean [vehicle, 3] and the
    aleatoric and epistemic covariances [vehicle, 3, 3], in metres. `label` says how it was
    trained, for whoever compares it.
    """
    example = torch.ones(2, grid.beams, grid.taps)
    outputs = ["mean", "aleatoric", "epistemic"]
    metadata = grid_metadata(grid) | ({"label": label} if label else {})
    return export(module, [example], ["adcpm"], outputs, metadata)
