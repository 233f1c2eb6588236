"""The model file: a zip archive of a JSON manifest and plain arrays. See docs/model-file.md."""

import hashlib
import io
import json
import math
import zipfile
import zlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import scipy.sparse

from orbifield import __version__
from orbifield.errors import OrbifieldError
from orbifield.learning.model.kinds import Sizes
from orbifield.learning.model.migration import migrate
from orbifield.learning.model.schema import PARTS, find_tag
from orbifield.structures.elements import SYMBOLS

FORMAT = 3
MAX_BYTES = 16 << 30
MANIFEST = "manifest.json"

Arrays = dict[int, tuple[int, np.ndarray]]  # by their identity, each with its number in the file


def write_model(model: Any, file: IO[bytes]) -> None:
    arrays: Arrays = {}
    first = model.models[0]
    manifest = {
        "format": FORMAT,
        "written_by": f"orbifield {__version__}",
        "recipe": first.recipe,
        "target": ", ".join(each.target.name for each in model.models),
        "elements": [SYMBOLS[number] for number in first.domain.elements],
        "scores": {key: None if value != value else value for key, value in first.scores.items()},
        "model": _encode(model, arrays),
    }
    with zipfile.ZipFile(file, "w") as archive:
        # Entries keep zip's default date, so the same model gives the same bytes.
        archive.writestr(
            zipfile.ZipInfo(MANIFEST), json.dumps(manifest, allow_nan=False), zipfile.ZIP_DEFLATED
        )
        for number, array in arrays.values():
            entry = zipfile.ZipInfo(f"arrays/{number}.npy")
            is_dense = array.dtype.kind == "f" and np.count_nonzero(array) > array.size / 2
            entry.compress_type = zipfile.ZIP_STORED if is_dense else zipfile.ZIP_DEFLATED
            with archive.open(entry, "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def digest(model: Any) -> str:
    """The SHA-256 of the file that the model would be saved as."""
    write_model(model, file := io.BytesIO())
    return hashlib.sha256(file.getbuffer()).hexdigest()


def read_model(path: Path) -> Any:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to more than the limit of {MAX_BYTES >> 30} GB")
            manifest = json.loads(archive.read(MANIFEST))
            if manifest["format"] <= FORMAT:
                read_array = cache(partial(_read_array, archive))
                return _decode(migrate(manifest["model"], manifest["format"]), read_array)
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


def read_names(path: Path) -> list[str]:
    """Of the models in one of our own files, without reading their arrays."""
    with zipfile.ZipFile(path) as archive:
        top = json.loads(archive.read(MANIFEST))["model"]
    models = top["model-set"]["models"] if "model-set" in top else [top]
    return [fields["name"] for model in models for fields in model.values()]


def _encode(value: Any, arrays: Arrays) -> Any:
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
        # Models that share an array, such as a network's weights, store it once.
        return {"array": arrays.setdefault(id(value), (len(arrays), value))[0]}
    if scipy.sparse.issparse(value):
        return {"csr": _encode([value.data, value.indices, value.indptr, value.shape], arrays)}
    if (tag := find_tag(value)) is None:
        raise OrbifieldError(f"a model with {value!r:.60} cannot be saved, but it can be pickled")
    state = value.fitted_params() if PARTS[tag].role == "descriptor" else vars(value)
    fields = {name: state.get(attribute) for name, attribute, _ in PARTS[tag].named_fields()}
    encoded = _encode(fields, arrays)["dict"]
    _check(tag, fields)
    return {tag: encoded}


def _read_array(archive: zipfile.ZipFile, number: int) -> np.ndarray:
    with archive.open(f"arrays/{number}.npy") as file:
        array = np.lib.format.read_array(file, allow_pickle=False)
        file.read()  # the checksum is only compared at the end
        return array


def _decode(value: Any, read_array: Callable[[int], np.ndarray]) -> Any:
    if isinstance(value, list):
        return [_decode(item, read_array) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "float":
        return float(content)
    if kind == "text":
        return np.array(content, object)
    if kind == "array":
        return read_array(content)
    if kind == "csr":
        *parts, shape = _decode(content, read_array)
        matrix = scipy.sparse.csr_array(tuple(parts), tuple(shape))
        matrix.check_format(full_check=True)
        return matrix
    fields = {key: _decode(item, read_array) for key, item in dict(content).items()}
    if kind == "dict":
        return fields
    if kind not in PARTS:
        raise ValueError(f"it holds an unknown part, {kind!r}")
    _check(kind, fields)
    state = {attribute: fields[name] for name, attribute, _ in PARTS[kind].named_fields()}
    built = PARTS[kind].build_class()(**{k: v for k, v in state.items() if not k.endswith("_")})
    vars(built).update({k: v for k, v in state.items() if k.endswith("_")})
    return built


def _check(tag: str, fields: dict[str, Any]) -> None:
    """Hold a part to its schema."""
    kinds = {name: kind for name, _, kind in PARTS[tag].named_fields()}
    for name in sorted(fields.keys() ^ kinds.keys()):
        how = "lacks the" if name in kinds else "has an unknown"
        raise OrbifieldError(f"its {tag} {how} field {name!r}")
    sizes: Sizes = {}
    for name, kind in kinds.items():
        if not kind.accepts(fields[name], sizes):
            raise OrbifieldError(f"the field {name!r} of its {tag} must be {kind.name}")
