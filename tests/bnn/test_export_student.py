import numpy as np
import onnxruntime
import pytest
import torch

from bnn.export import export_student
from bnn.inference.gaussian import Moments, covariance
from bnn.runtime.grid import Grid

GRID = Grid(2, 4, 16, 4e8)


class Student(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layers = torch.nn.Sequential(torch.nn.Linear(128, 15), torch.nn.Dropout(0.5))

    def forward(self, adcpm):
        raw = self.layers(adcpm.flatten(1))
        return Moments(raw[:, :3], covariance(raw[:, 3:9], 3), covariance(raw[:, 9:], 3))


@pytest.mark.parametrize("vehicles", [1, 7])
def test_the_file_computes_what_the_module_does(vehicles):
    session = onnxruntime.InferenceSession(export_student(Student(), GRID))
    adcpm = torch.rand(vehicles, 8, 16)
    outputs = session.run(["mean", "aleatoric", "epistemic"], {"adcpm": adcpm.numpy()})
    for ours, theirs in zip(outputs, Student().eval()(adcpm), strict=True):
        np.testing.assert_allclose(ours, theirs.detach(), atol=1e-5)
    assert session.get_modelmeta().custom_metadata_map == {
        "format_version": "1",
        "rows": "2",
        "columns": "4",
        "taps": "16",
        "bandwidth_hz": "400000000.0",
    }


def test_exporting_is_quiet_repeatable_and_leaves_no_paths(capfd, recwarn):
    data = export_student(Student(), GRID)
    assert data == export_student(Student(), GRID)
    assert b".py" not in data
    assert capfd.readouterr() == ("", "")
    assert not recwarn.list
