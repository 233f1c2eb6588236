"""The model file: a zip archive of a JSON manifest and plain arrays. See docs/model-file.md."""

import json
import math
import zipfile
import zlib
from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

import orbifield
from orbifield._files import PathLike, atomic_path
from orbifield.errors import OrbifieldError
from orbifield.estimators.base import Estimator
from orbifield.structures.elements import SYMBOLS

FORMAT = 1
MAX_BYTES = 16 << 30
MANIFEST = "manifest.json"

# The only classes that a file can name, besides the public descriptors.
_MODULES = {
    "learning.ensemble.calibration": ["Widths"],
    "learning.model.domain": ["Domain", "Space"],
    "estimators.trees.element_trees": ["ElementTrees", "ElementTreesClassifier"],
    "learning.data.featurizers": ["GraphFeaturizer", "TableFeaturizer"],
    "estimators.trees.forest": ["ForestClassifier", "ForestRegressor"],
    "estimators.kernels.ridge": ["KernelRidge"],
    "learning.model.model": ["Examples", "Model"],
    "estimators.nearest": ["NeighboursClassifier", "NeighboursRegressor"],
    "estimators.network.site_network": ["Bag", "SiteNetwork"],
    "learning.ensemble.ensemble": ["Predictor"],
    "estimators.kernels.relevance": ["RelevanceKernel"],
    "learning.ensemble.transform": ["Scaling"],
    "learning.data.targets": ["Target"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}


def write_model(model: Any, path: PathLike) -> None:
    arrays: list[np.ndarray] = []
    manifest = {
        "format": FORMAT,
        "written_by": f"orbifield {orbifield.__version__}",
        "recipe": model.recipe,
        "target": model.target.name,
        "elements": [SYMBOLS[number] for number in model.domain.elements],
        "scores": {key: None if value != value else value for key, value in model.scores.items()},
        "model": _encode(model, arrays),
    }
    with atomic_path(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        # Entries keep zip's default date, so the same model gives the same bytes.
        archive.writestr(
            zipfile.ZipInfo(MANIFEST), json.dumps(manifest, allow_nan=False), zipfile.ZIP_DEFLATED
        )
        for number, array in enumerate(arrays):
            entry = zipfile.ZipInfo(f"arrays/{number}.npy")
            entry.compress_type = (
                zipfile.ZIP_STORED if array.dtype.kind == "f" else zipfile.ZIP_DEFLATED
            )
            with archive.open(entry, "w", force_zip64=True) as file:
                np.save(file, array, allow_pickle=False)


def read_model(path: Path) -> Any:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to more than the limit of {MAX_BYTES >> 30} GB")
            manifest = json.loads(archive.read(MANIFEST))
            if manifest["format"] <= FORMAT:
                return _decode(manifest["model"], archive)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise OrbifieldError(f"{path}: cannot read the model: {error.strerror}") from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        OSError,
        LookupError,
        TypeError,
        ValueError,
        RuntimeError,
        MemoryError,
    ) as error:
        raise OrbifieldError(f"{path}: not an orbifield model, or a damaged one: {error}") from None
    raise OrbifieldError(
        f"{path}: the model is in format {manifest['format']}, newer than this version of "
        f"orbifield reads ({FORMAT}). Upgrade orbifield"
    )


def _encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """JSON for a value. Anything that JSON lacks is an object with one key that names its kind."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, dict):
        return {"dict": {key: _encode(item, arrays) for key, item in value.items()}}
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"text": value.tolist()}
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if scipy.sparse.issparse(value):
        return {"csr": _encode([value.data, value.indices, value.indptr, value.shape], arrays)}
    name = type(value).__name__
    if _find_class(name) is not type(value):
        raise OrbifieldError(f"a model with a {name} cannot be saved")
    if hasattr(value, "fitted_params"):
        state = value.fitted_params()
    elif isinstance(value, Estimator):
        state = value.get_params() | value.fitted_state()
    else:
        assert is_dataclass(value)
        state = {
            f.name: getattr(value, f.name) for f in fields(value) if f.metadata.get("saved", True)
        }
    return {name: _encode(state, arrays)["dict"]}


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return [_decode(item, archive) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "float":
        return float(content)
    if kind == "text":
        return np.array(content, object)
    if kind == "array":
        with archive.open(f"arrays/{content}.npy") as file:
            array = np.lib.format.read_array(file, allow_pickle=False)
            file.read()  # the checksum is only compared at the end
            return array
    if kind == "csr":
        *parts, shape = _decode(content, archive)
        matrix = scipy.sparse.csr_array(tuple(parts), tuple(shape))
        matrix.check_format(full_check=True)
        return matrix
    state = {key: _decode(item, archive) for key, item in dict(content).items()}
    if kind == "dict":
        return state
    if (cls := _find_class(kind)) is None:
        raise ValueError(f"it holds an unknown part, {kind!r}")
    built = cls(**{key: item for key, item in state.items() if not key.endswith("_")})
    vars(built).update({key: item for key, item in state.items() if key.endswith("_")})
    return built


def _find_class(name: str) -> type | None:
    if name in _HOMES:
        return getattr(import_module(f"orbifield.{_HOMES[name]}"), name)
    from orbifield.descriptors.base import Descriptor  # which imports scikit-learn

    found = getattr(orbifield, name) if name in orbifield.__all__ else None
    return found if isinstance(found, type) and issubclass(found, Descriptor) else None
