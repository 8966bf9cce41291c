"""Reads a file by its name."""

from collections.abc import Callable
from pathlib import Path

from nembed._io.tables import arrays
from nembed._io.tables.parquet import ENDINGS, read_parquet
from nembed._io.tables.streams import ending_of
from nembed._io.tables.table import ReadOptions, Table
from nembed._io.tables.text import read_text

FORMATS = ".csv, .tsv, .txt, .npy, .npz, .parquet, .mtx, .h5ad or IDX"
_READERS: dict[str, Callable[[Path, ReadOptions], Table]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".dat"), read_text),
    **dict.fromkeys(ENDINGS, read_parquet),
    ".npy": arrays.read_one_array,
    ".npz": arrays.read_npz,
    ".mtx": arrays.read_matrix_market,
    ".h5ad": arrays.read_annotated,
}


def is_one_array(path: Path) -> bool:
    if path.is_dir():
        return False
    is_idx = any(word in path.name.lower() for word in ("idx", "ubyte"))
    return path.suffix.lower() == ".npy" or (is_idx and ending_of(path) not in _READERS)


def has_columns(path: Path) -> bool:
    return _READERS.get(_kind_of(path)) in (read_text, read_parquet)


def _kind_of(path: Path) -> str:
    return ".parquet" if path.is_dir() else ".npy" if is_one_array(path) else ending_of(path)


def read_table(path: Path, read_options: ReadOptions) -> Table:
    if not path.is_file() and not path.is_dir():
        raise FileNotFoundError(f"There is no file {path}.")
    kind = _kind_of(path)
    if kind not in _READERS or path.name.lower().endswith(".npy.gz"):
        raise ValueError(f"Cannot tell the format of {path}: save it as a {FORMATS} file.")
    for option, is_given, applies in [
        ("--features", read_options.features, kind not in (".npy", ".mtx")),
        ("--ignore", read_options.ignored, has_columns(path)),
    ]:
        if is_given and not applies:
            raise ValueError(f"{option} does not apply to {path}.")
    return _READERS[kind](path, read_options)
