"""Stored machine code must not outlive the source that it was compiled from."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import bnn

USER = """
import numpy as np
from bnn.runtime.native import compiled
from toy.kernel import fill
out = np.zeros(1)
compiled(fill)(out)
print(out[0])
"""


def test_a_kernel_is_compiled_again_when_only_a_constant_beside_it_changes(tmp_path):
    shutil.copytree(Path(bnn.__file__).parent, tmp_path / "bnn")
    (toy := tmp_path / "toy").mkdir()
    (toy / "kernel.py").write_text("from toy.sizes import SIZE\ndef fill(out): out[0] = SIZE\n")
    environment = os.environ | {"BBK_SIM_KERNELS": str(tmp_path / "kernels")}
    for size in (3, 40):
        (toy / "sizes.py").write_text(f"SIZE = {size}\n")
        said = subprocess.check_output([sys.executable, "-c", USER], cwd=tmp_path, env=environment)
        assert float(said) == size
