"""Where the files of the bundled models are. `properties` says what each of them is."""

from pathlib import Path

from orbifield._files import PathLike
from orbifield.errors import OrbifieldError

FOLDER = Path(__file__).parent


def bundled_path(model: PathLike) -> Path:
    """The file of a bundled model's name, or the path as it is."""
    files = {path.stem: path for path in sorted(FOLDER.glob("*.orbi"))}
    if isinstance(model, str) and model in files:
        return files[model]
    if not Path(model).exists():
        raise OrbifieldError(
            f"{model}: no such model file. The bundled models are {', '.join(files)}"
        )
    return Path(model)
