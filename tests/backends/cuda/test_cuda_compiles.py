"""Every kernel, by the compiler that CuPy uses, for real GPUs."""

import ctypes
from pathlib import Path

import pytest

from nembed._backends.cuda.kernels import OPTIONS, SOURCES, source_of

PAIRS = [
    {"REAL": real, "DIM": dimension, "KIND": kind}
    for real, dimension, kind in [("float", 2, 0), ("float", 3, 1), ("double", 1, 1)]
]
VARIANTS = {
    "affinities": [{}],
    "attraction": [{"DIM": 2}, {"DIM": 3}],
    "bounds": PAIRS,
    "exact": [*PAIRS, {"REAL": "double", "DIM": 50, "KIND": 0}],
    "lattice": [
        {"REAL": "float", "DIM": 2, "WIDTH": 4, "STEP": 1},
        {"REAL": "float", "DIM": 2, "WIDTH": 5, "STEP": 5},
        {"REAL": "double", "DIM": 3, "WIDTH": 6, "STEP": 1},
    ],
    "placement": [{"DIM": 2}, {"DIM": 3}],
    "rows": [
        {"VALUE": "float", "HALF": 0, "WIDE": "float"},
        {"VALUE": "unsigned short", "HALF": 1, "WIDE": "double"},
        {"VALUE": "long long", "HALF": 0, "WIDE": "double"},
    ],
    "search": [{}],
    "tree": PAIRS,
    "vectors": [{}],
}


@pytest.fixture(scope="module")
def nvrtc():
    (folder,) = pytest.importorskip("nvidia.cuda_nvrtc").__path__
    ctypes.CDLL(next(Path(folder).glob("lib/libnvrtc-builtins.so*")))
    return ctypes.CDLL(next(Path(folder).glob("lib/libnvrtc.so*")))


@pytest.mark.parametrize("file", sorted(file.stem for file in SOURCES.glob("*.cu")))
@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
def test_it_compiles_without_a_warning(nvrtc, file, architecture):
    options = [option.encode() for option in (*OPTIONS, f"--gpu-architecture={architecture}")]
    for defines in VARIANTS[file]:
        program, size = ctypes.c_void_p(), ctypes.c_size_t()
        nvrtc.nvrtcCreateProgram(
            ctypes.byref(program), source_of(file, defines).encode(), None, 0, None, None
        )
        status = nvrtc.nvrtcCompileProgram(
            program, len(options), (ctypes.c_char_p * len(options))(*options)
        )
        nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
        nvrtc.nvrtcGetProgramLog(program, log := ctypes.create_string_buffer(size.value))
        assert (status, log.value.decode()) == (0, "")
        nvrtc.nvrtcGetCUBINSize(program, ctypes.byref(size))
        assert size.value > 0
