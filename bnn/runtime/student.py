"""Run a student's ONNX file."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from bnn.runtime.atlas import Atlas
from bnn.runtime.estimate import INPUTS, OUTPUTS, Estimate, conclude
from bnn.runtime.evidence import Evidence, gather_snapshots, match_options
from bnn.runtime.grid import Grid
from bnn.runtime.native import bound, compiled, unchecked
from bnn.runtime.peaks import peak_options
from bnn.runtime.session import open_session

FORMAT_VERSION = 1
PLAIN_OUTPUTS = ["mean", "aleatoric", "epistemic"]


class StudentError(ValueError):
    """A file is no student, or not one for these snapshots."""


class Student:
    """ADCPMs [vehicle, beam, tap] in, an `Estimate` out, in one pass on one core."""

    def __init__(self, file: bytes) -> None:
        try:
            self._session = open_session(file)
            facts = self._session.get_modelmeta().custom_metadata_map
            if int(facts.get("format_version", 1)) > FORMAT_VERSION:
                raise ValueError("a newer bbk-sim wrote it")
            sizes = (int(facts[name]) for name in ("rows", "columns", "taps"))
            self.grid = Grid(next(sizes), next(sizes), next(sizes), float(facts["bandwidth_hz"]))
            self.atlas = Atlas.from_text(facts["atlas"]) if "atlas" in facts else None
            if self.atlas is not None:
                self._tables = (
                    peak_options(self.grid, float(facts["echo_m"])),
                    self.atlas.cells,
                    self.atlas.templates,
                    match_options(self.atlas, float(facts["clock_m"])),
                )
            self(np.ones((1, self.grid.beams, self.grid.taps), np.float32))
        except KeyError as error:
            raise StudentError(f"its metadata lacks {error}") from error
        except OSError:
            raise
        except Exception as error:  # onnxruntime's errors share no other base
            raise StudentError(str(error)) from error

    def __call__(self, adcpm: NDArray[np.floating]) -> Estimate:
        grid = self.grid
        if adcpm.shape[1:] != (grid.rows * grid.columns, grid.taps):
            raise StudentError(
                f"the student takes [vehicle, {grid.beams}, {grid.taps}], not {list(adcpm.shape)}"
            )
        snapshots = np.ascontiguousarray(adcpm, np.float32)
        if self.atlas is None:
            return Estimate.of(*self._session.run(PLAIN_OUTPUTS, {"adcpm": snapshots}))
        evidence, estimate = Evidence.empty(len(snapshots)), Estimate.empty(len(snapshots))
        compiled(gather_snapshots)(snapshots, *self._tables, *evidence)
        outputs = self._session.run(OUTPUTS, dict(zip(INPUTS, evidence, strict=False)))
        _concluding(outputs, evidence, estimate)()
        return estimate

    def in_place(self) -> tuple[Callable[[NDArray[np.floating]], None], Estimate]:
        """The default student's pass over one snapshot, and the `Estimate` that it overwrites.

        It gives the bits of a call. But every array is made and checked once, here, which in a
        station that has just woken would take as long as the network.
        """
        session, evidence, estimate = self._session, Evidence.empty(1), Estimate.empty(1)
        arrays = *self._tables, *evidence
        shape = 1, self.grid.beams, self.grid.taps
        gather = unchecked(gather_snapshots, np.empty(shape, np.float32), *arrays)
        inputs: dict[str, NDArray[np.generic]] = dict(zip(INPUTS, evidence, strict=False))
        outputs, binding = session.run(OUTPUTS, inputs), session.io_binding()
        for name, array in inputs.items():
            binding.bind_input(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
        for name, array in zip(OUTPUTS, outputs, strict=True):
            binding.bind_output(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
        finish = _concluding(outputs, evidence, estimate)

        def run(adcpm: NDArray[np.floating]) -> None:
            if adcpm.shape != shape:  # a kernel checks no bounds
                raise StudentError(f"this pass takes {list(shape)}, not {list(adcpm.shape)}")
            gather(np.ascontiguousarray(adcpm, np.float32), *arrays)
            session.run_with_iobinding(binding)
            for array in estimate:
                array.fill(0)
            finish()

        return run, estimate


def _concluding(
    outputs: list[NDArray[np.float32]], evidence: Evidence, estimate: Estimate
) -> Callable[[], None]:
    return bound(conclude, *outputs, evidence.terms, evidence.origin, *estimate)
