"""numba's machine code without numba's weight.

Importing numba costs a process 90 MB and a second, which 57 stations cannot afford. So a kernel
is compiled once a machine, in a child process, and stations load the stored machine code through
llvmlite alone. A kernel is a plain function in the subset of Python that numba compiles. It takes
contiguous arrays, writes its results into some of them, and may call the plain functions that its
module defines or imports from this project.
"""

import ctypes
import functools
import gc
import hashlib
import importlib.util
import inspect
import json
import os
import pkgutil
import subprocess
import sys
import threading
from collections.abc import Callable
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numpy as np
import platformdirs
from numpy.typing import NDArray

Signature = tuple[tuple[str, int], ...]  # each argument's type code and rank

# Where numpy's array struct holds its data and shape, in words (PyArrayObject in its C API).
_DATA = object.__basicsize__ // ctypes.sizeof(ctypes.c_void_p)
_SHAPE = _DATA + 2


_LOADING = threading.Lock()  # kernels compile side by side, and enter the one engine in turn
_LOADED: list[str] = []


@functools.cache
def compiled(kernel: Callable[..., None]) -> Callable[..., None]:
    """The kernel as machine code, loaded at its first call."""
    return lambda *arrays: unchecked(kernel, *arrays)(*arrays)


def unchecked(kernel: Callable[..., None], *arrays: NDArray[Any]) -> Callable[..., None]:
    """The machine code for contiguous arrays of these types and ranks. Others would crash it."""
    signature = tuple([(a.dtype.char, a.ndim) for a in arrays if a.flags.c_contiguous])
    if len(signature) < len(arrays):
        raise ValueError(f"{kernel.__name__} takes contiguous arrays")
    return _load(kernel, signature)


def bound(kernel: Callable[..., None], *arrays: NDArray[Any]) -> Callable[[], None]:
    """The kernel on these very arrays, which are checked once and not at every call."""
    return functools.partial(unchecked(kernel, *arrays), *arrays)


def loaded() -> list[str]:
    """The kernels that this process has loaded, each as text for `load`."""
    return list(_LOADED)


def load(job: str) -> None:
    """Load a kernel before forking: processes that share its code find it in the core's cache."""
    _load(*_named(job))


def _named(job: str) -> tuple[Callable[..., None], Signature]:
    name, signature = json.loads(job)
    return pkgutil.resolve_name(name), tuple(map(tuple, signature))


@functools.cache
def _load(kernel: Callable[..., None], signature: Signature) -> Callable[..., None]:
    # Whole folders, as the constants that a kernel bakes in may stand in a module of their own.
    folders = {Path(inspect.getfile(function)).parent for function in _helpers(kernel)}
    sources = [Path(__file__), *sorted(file for each in folders for file in each.glob("*.py"))]
    target = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    digest = hashlib.sha256(repr((signature, target, _numba_build())).encode())
    for source in sources:
        digest.update(source.read_bytes())
    symbol = f"{kernel.__name__}_{digest.hexdigest()[:20]}"
    folder = Path(os.environ.get("BBK_SIM_KERNELS") or platformdirs.user_cache_dir("bbk-kernels"))
    path = folder / f"{symbol}.o"
    job = json.dumps([f"{kernel.__module__}:{kernel.__name__}", signature])
    if not path.exists():
        from filelock import FileLock

        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                # -P and the path: a user's own sim.py or scenarios/ must not shadow ours.
                env = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}
                command = [sys.executable, "-P", "-m", __name__, job, str(path)]
                subprocess.run(command, check=True, env=env)
    with _LOADING:
        engine = _engine()
        engine.add_object_file(str(path))
        engine.finalize_object()
        address = engine.get_function_address(symbol)
        _LOADED.append(job)
    return ctypes.PYFUNCTYPE(None, *[ctypes.py_object] * len(signature))(address)


def _helpers(kernel: Callable[..., None]) -> list[Callable[..., Any]]:
    """The kernel and every plain function that it reaches."""
    found = [kernel]
    for function in found:
        named = (function.__globals__.get(name) for name in function.__code__.co_names)
        found += [each for each in named if inspect.isfunction(each) and each not in found]
    return found


def _numba_folder() -> Path:
    spec = importlib.util.find_spec("numba")
    assert spec and spec.origin
    return Path(spec.origin).parent


def _numba_build() -> bytes:
    return (_numba_folder() / "_version.py").read_bytes()


def _target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=llvm.get_host_cpu_name(),
        features=llvm.get_host_cpu_features().flatten(),
        opt=3,
        jit=True,
    )


@functools.cache
def _engine() -> Any:
    """An execution engine that knows numba's two small C libraries: allocation and errors."""
    for name, prefix in (("_helperlib", "numba_"), ("core.runtime._nrt_python", "NRT_")):
        library = sys.modules.get(f"numba.{name}")
        if library is None:
            *package, module = name.split(".")
            spec = PathFinder.find_spec(module, [str(_numba_folder().joinpath(*package))])
            assert spec
            library = importlib.util.module_from_spec(spec)
        for helper, address in library.c_helpers.items():
            llvm.add_symbol(helper if helper.startswith("_") else prefix + helper, address)
    for exception in (ValueError, RuntimeError, StopIteration, SystemError, MemoryError):
        llvm.add_symbol(f"PyExc_{exception.__name__}", id(exception))
    llvm.add_symbol("_Py_NoneStruct", id(None))
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine())


def _compile(kernel: Callable[..., None], signature: Signature, path: Path) -> None:
    gc.disable()  # a tenth of this short process's time
    import numba
    from numba.extending import register_jitable

    for function in _helpers(kernel):
        register_jitable(error_model="numpy")(function)
    views = [
        f"carray(a{index}[{_DATA}], "
        f"({''.join(f'carray(a{index}[{_SHAPE}], {rank}, np.intp)[{d}],' for d in range(rank))}), "
        f"np.{np.dtype(code).type.__name__})"
        for index, (code, rank) in enumerate(signature)
    ]
    scope = {"kernel": kernel, "carray": numba.carray, "np": np, "__name__": __name__}
    arguments = ", ".join(f"a{index}" for index in range(len(signature)))
    exec(f"def entry({arguments}): kernel({', '.join(views)})", scope)
    pointer = numba.types.CPointer(numba.types.voidptr)
    entry = numba.cfunc(numba.void(*[pointer] * len(signature)))(scope["entry"])
    code = llvm.parse_assembly(entry.inspect_llvm())
    for value in (*code.functions, *code.global_variables):
        if value.name != entry.native_name and not value.is_declaration:
            value.linkage = "internal"  # several kernels share one engine
    code.get_function(entry.native_name).name = path.stem
    partial = path.with_suffix(".partial")
    partial.write_bytes(_target_machine().emit_object(code))
    partial.replace(path)


if __name__ == "__main__":
    _compile(*_named(sys.argv[1]), Path(sys.argv[2]))
