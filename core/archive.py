"""The saved-file format: NumPy arrays and a JSON header in one .npz, which loads without running code."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from gymloom.core.files import StrPath, atomic_write
from gymloom.core.memory import require_memory

FORMAT_VERSION = 1


def write_archive(path: StrPath, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    text = json.dumps({"format": "gymloom", "version": FORMAT_VERSION, **header})
    with atomic_write(path) as file:
        np.savez(file, header=np.array(text), allow_pickle=False, **arrays)


def read_archive(path: StrPath) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return the header and the arrays, or refuse a damaged, foreign or newer file by name."""
    with open(path, "rb") as file:  # noqa: PTH123
        try:
            require_memory(sum(entry.file_size for entry in zipfile.ZipFile(file).infolist()), str(path))
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                arrays = {name: np.asarray(archive[name]) for name in archive.files}
            header = json.loads(str(arrays.pop("header")))
            ours, newer = header["format"] == "gymloom", header["version"] > FORMAT_VERSION
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
            raise ValueError(f"{path} is damaged, or is not a file that gymloom saved ({error})") from error
        except KeyError, TypeError, ValueError:
            ours = False
    if not ours:
        raise ValueError(f"{path} is damaged, or is not a file that gymloom saved")
    if newer:
        raise ValueError(
            f"{path} has format version {header['version']}, and this gymloom reads up to "
            f"{FORMAT_VERSION}; upgrade gymloom to open it"
        )
    return header, arrays
