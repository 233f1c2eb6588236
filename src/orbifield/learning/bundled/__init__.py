"""Where the files of the bundled models are. `properties` says what each of them is."""

from functools import cache
from pathlib import Path

from orbifield._files import PathLike
from orbifield.errors import OrbifieldError
from orbifield.learning.model.file import read_names

FOLDER = Path(__file__).parent


def bundled_path(model: PathLike) -> Path:
    """The file that holds the bundled model of a name, or the path as it is."""
    files = _find_files()
    if isinstance(model, str) and model in files:
        return files[model]
    if not Path(model).exists():
        raise OrbifieldError(
            f"{model}: no such model file. The bundled models are {', '.join(sorted(files))}"
        )
    return Path(model)


@cache
def _find_files() -> dict[str, Path]:
    """Models that share networks share a file."""
    return {name: path for path in FOLDER.glob("*.orbi") for name in read_names(path)}
