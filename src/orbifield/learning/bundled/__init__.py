"""Where the files of the bundled models are. `properties` says what each of them is."""

from pathlib import Path

from orbifield._files import PathLike
from orbifield.errors import OrbifieldError

FOLDER = Path(__file__).parent
# For each bundled model, the group of those that it shares networks with. `properties` fills it.
GROUP_OF: dict[str, str] = {}


def bundled_path(model: PathLike) -> Path:
    """The file of a bundled model's name, its own or its group's; or the path as it is."""
    if isinstance(model, str) and model in GROUP_OF:
        own = FOLDER / f"{model}.orbi"
        return own if own.exists() else own.with_stem(GROUP_OF[model])
    if not Path(model).exists():
        raise OrbifieldError(
            f"{model}: no such model file. The bundled models are {', '.join(sorted(GROUP_OF))}"
        )
    return Path(model)
