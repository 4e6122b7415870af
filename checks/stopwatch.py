"""The time and the memory of one Python process and of all that it starts."""

import contextlib
import subprocess
import sys
import tempfile
import threading
import time
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    seconds: float
    peak_mb: float  # shared pages count once

    def __str__(self):
        return f"{self.seconds:.{2 if self.seconds < 3 else 0}f} s, {self.peak_mb:,.0f} MB"


def measure(*arguments, status=0):
    """Run `python ARGUMENTS`, which must exit with that status."""
    command, ended, sizes = [sys.executable, *map(str, arguments)], threading.Event(), [0]

    def watch(process):
        # Often at first, for short commands; then seldom, as reading the sizes takes time too.
        while not ended.wait(min(1.0, 0.02 * len(sizes))):
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                sizes.append(sum(each.memory_full_info().pss for each in family))

    with tempfile.TemporaryFile("w+") as said:
        began_s = time.perf_counter()
        process = psutil.Popen(command, stdout=said, stderr=subprocess.STDOUT)
        threading.Thread(target=watch, args=[process]).start()
        process.communicate()
        seconds = time.perf_counter() - began_s
        ended.set()
        if process.returncode != status:
            said.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{said.read()}")
    return Cost(seconds, max(sizes) / 1e6)
