"""Stands in for CuPy where there is no GPU, and is as strict about host and device arrays.

Kernels are compiled with host_shim.hpp. Their arguments' types are checked, fresh memory holds
rubbish, and `downloads` records the size of every copy to the host. That includes the count that
CuPy must fetch before it can make an array whose size depends on the data. `pinned` records the
bytes of each array that CuPy would copy into pinned memory on its way to the device.
"""

import ctypes
import re
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np
import scipy.fft

# What the backend may use. Each is in CuPy with NumPy's signature.
FUNCTIONS = [
    "abs",
    "arange",
    "argsort",
    "concatenate",
    "cumsum",
    "flatnonzero",
    "floor",
    "full",
    "log",
    "maximum",
    "minimum",
    "ones",
    "ones_like",
    "searchsorted",
    "sort",
    "take",
    "where",
    "zeros",
    "zeros_like",
]
METHODS = ["all", "any", "astype", "copy", "dot", "max", "min", "reshape", "sum", "view"]
TRANSFORMS = ["fft", "ifft", "irfft", "rfft", "rfftn"]

downloads, pinned = [], []
_SHIM = Path(__file__).with_name("host_shim.hpp")
_FLAGS = ["-std=c++20", "-O1", "-fPIC", "-pthread", "-U_FORTIFY_SOURCE", "-fcf-protection=none"]


def _unwrapped(value):
    if isinstance(value, np.ndarray):
        raise TypeError("a host array was used on the device")
    if isinstance(value, list | tuple):
        return type(value)(map(_unwrapped, value))
    return value.memory if isinstance(value, ndarray) else value


def _call(function, *arguments, **keywords):
    if function.__name__ == "flatnonzero":
        downloads.append(1)
    result = function(
        *_unwrapped(arguments), **{name: _unwrapped(each) for name, each in keywords.items()}
    )
    return ndarray(np.asarray(result))


def _index(key):
    if isinstance(key, tuple):
        return tuple(map(_index, key))
    if isinstance(key, ndarray) and key.dtype == bool:
        downloads.append(1)
    return key.memory if isinstance(key, ndarray) else key


class ndarray(np.lib.mixins.NDArrayOperatorsMixin):
    device = SimpleNamespace(id=0)

    def __init__(self, memory):
        self.memory = memory

    def __getattr__(self, name):
        if name in ("shape", "dtype", "ndim", "size", "nbytes", "flags"):
            return getattr(self.memory, name)
        if name in METHODS:
            return partial(_call, getattr(self.memory, name))
        if name in ("real", "T"):
            return ndarray(getattr(self.memory, name))
        raise AttributeError(name)

    def get(self):
        downloads.append(self.size)
        return self.memory.copy()

    def set(self, host):
        assert self.flags.c_contiguous and (host.shape, host.dtype) == (self.shape, self.dtype)
        self.memory[...] = host

    def __array__(self, *_, **__):
        raise TypeError("a device array was used on the host")

    def __array_ufunc__(self, ufunc, method, *arguments, **keywords):
        assert method == "__call__"
        with np.errstate(all="ignore"):
            return _call(ufunc, *arguments, **keywords)

    def __array_function__(self, function, _, arguments, keywords):
        if function.__name__ not in FUNCTIONS:
            return NotImplemented
        return _call(function, *arguments, **keywords)

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, **keywords):
        return self.memory.__dlpack__(**keywords)

    def __len__(self):
        return len(self.memory)

    def __getitem__(self, key):
        return ndarray(np.asarray(self.memory[_index(key)]))

    def __setitem__(self, key, value):
        self.memory[_index(key)] = _unwrapped(value)

    def __float__(self):
        return float(self.get())

    def __bool__(self):
        return bool(self.get())


class RawModule:
    def __init__(self, code, options):
        exports = "".join(f"EXPORT({name})\n" for name in re.findall(r"^KERNEL (\w+)", code, re.M))
        folder = Path(_folder().name)
        library = tempfile.NamedTemporaryFile(dir=folder, suffix=".so", delete=False)  # noqa: SIM115
        library.close()
        command = ["g++", *_FLAGS, "-shared", "-include", folder / _SHIM.name, "-o", library.name]
        subprocess.run([*command, "-x", "c++", "-"], input=(code + exports).encode(), check=True)
        self._library = ctypes.CDLL(library.name)

    def get_function(self, name):
        describe, launch = self._library[f"signature_{name}"], self._library[f"launch_{name}"]
        describe.restype, launch.restype = ctypes.c_char_p, ctypes.c_bool
        types = describe().decode().split()

        def run(grid, block, arguments):
            assert block == (128,) and grid[0] > 0
            packed = b"".join(_packed(*pair) for pair in zip(arguments, types, strict=True))
            assert launch(*grid, packed), f"only some threads of {name} reached a barrier"

        return run


@cache
def _folder():
    """Holds the shim, precompiled."""
    folder = tempfile.TemporaryDirectory()
    header = Path(folder.name, _SHIM.name)
    header.write_text(_SHIM.read_text().replace("#pragma once", ""))
    subprocess.run(["g++", *_FLAGS, header], check=True)
    return folder


def _packed(value, wanted):
    if wanted[0] != "*":
        assert isinstance(value, np.generic) and value.dtype == wanted, (value, wanted)
        return value.tobytes()
    if isinstance(value, np.uint64) and value == 0:
        return bytes(8)
    assert isinstance(value, ndarray) and value.flags.c_contiguous and value.dtype == wanted[1:]
    return np.uint64(value.memory.ctypes.data).tobytes()


def _empty(shape, dtype):
    array = np.empty(shape, dtype)
    array.reshape(-1).view(np.uint8)[:] = 0xFF
    return ndarray(array)


def _asarray(array):
    if isinstance(array, ndarray):
        return array
    pinned.append(np.asarray(array).nbytes)
    return ndarray(np.array(array))


class CUDARuntimeError(RuntimeError):
    pass


def install():
    cupy, fft = ModuleType("cupy"), ModuleType("cupyx.scipy.fft")
    vars(cupy).update({name: partial(_call, getattr(np, name)) for name in FUNCTIONS})
    vars(fft).update({name: partial(_call, getattr(scipy.fft, name)) for name in TRANSFORMS})
    runtime = SimpleNamespace(
        CUDARuntimeError=CUDARuntimeError,
        getDevice=lambda: 0,
        getDeviceCount=lambda: 1,
        getDeviceProperties=lambda _: {"name": b"the host, standing in"},
        memGetInfo=lambda: (1 << 32, 1 << 32),
        deviceSynchronize=lambda: None,
    )
    vars(cupy).update(
        ndarray=ndarray,
        RawModule=RawModule,
        empty=_empty,
        asarray=_asarray,
        from_dlpack=lambda array: ndarray(np.from_dlpack(array)),
        cuda=SimpleNamespace(runtime=runtime),
        get_default_memory_pool=lambda: SimpleNamespace(free_bytes=lambda: 0),
    )
    modules = {"cupy": cupy, "cupyx.scipy.fft": fft}
    sys.modules.update(modules)
    return list(modules)
