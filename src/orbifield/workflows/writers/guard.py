"""Keep an output from replacing a user's data.

`-o *.cif` makes the first of those files the output, and so it is not among the inputs. A file that
could be an input is therefore replaced only if its contents show that it is an earlier output.
"""

import csv
import json
import os
import re
import zipfile
from collections.abc import Iterable
from pathlib import Path

from orbifield._files import PathLike, check_output
from orbifield.errors import OrbifieldError
from orbifield.structures import list_files, read
from orbifield.structures.io.cif.reader import RECORD_TAG
from orbifield.structures.io.detection import suffix_of
from orbifield.structures.io.streams import MIB, open_bytes
from orbifield.structures.io.xyz.dialects import WRITTEN_BY_US
from orbifield.workflows.writers.workbook import SHEET

PAGE_SUFFIXES = (".html", ".htm")
NEVER_READ = (*PAGE_SUFFIXES, ".npz")
# The columns of our tables, in this and earlier versions, joined by tabs. Other programs quote as
# we do, so a name or two in common prove nothing.
_NAMES = r"id\tformula(\tsite\telement)?"
_RESULTS = (
    r"id\tformula\tcell_contents\t.*\tfile",  # inspect
    r"(model\t)?id\tformula\t(.*\t)?(prediction\tlow\thigh|confidence\tnext_best)\t(.*\t)?note",
    r"id\tformula\t(.*\t)?([^\t]+)_(low\t\2_high|confidence\t\2_next_best)\tnote",  # a ModelSet
    r"id\tformula\trank\t.*\tnear_copies\t(why\t)?note(\tfile)?",  # screen
    r"id\tinput\tformula\trank\tprobability\t.*\tnote(\tfile)?",  # propose
    r"id\tformula\tsystem\t.*\tp_structure\t.*\tnote(\tfile)?",  # phases
    r"(target\t)?recipe\tn\t(.*\t)?(rmse|macro_f1)\t.*",  # scores
    r"id\tformula\t(.*\t)?true\tprediction\t.*\tfold\trecipe",  # held-out predictions
    r"target\tid\tformula\t(.*\t)?true(_class)?\t.*\tfold\trecipe(\t.*)?",
    # Features, by their first and last names
    rf"{_NAMES}\t(M\(1,1\)|eigenvalue 1)(\t(.*\t)?(M\(\d+,\d+\)|eigenvalue \d+))?",
    rf"{_NAMES}\t(soap\([^\t]*\)|\(s1,s1\))(.*\t(soap)?\(\w+,[^\t]*\))?",
    rf"{_NAMES}\troot fraction of H\t.*\tfraction of f-block",
    rf"{_NAMES}\t(mean )?coordination\t.* sp holes",
    rf"{_NAMES}\tfraction\(H\)\t.*\toverlap\(\w+\)",
)
SHORT = 200  # bytes
Inputs = Iterable[PathLike | None]


def guard_output(path: PathLike, inputs: Inputs = (), own_key: str | None = None) -> None:
    """Refuse, before any work, an output that would replace an input or could be one.

    Parameters
    ----------
    inputs
        All that the job reads. Those that name no file or folder, such as formulas, are ignored.
    own_key
        A key that the job always writes, or its whole header, joined by tabs. Any job may replace
        our tables of results, but structures and candidates only the job that has their key.
    """
    refuse_inputs(path, inputs)
    real = os.path.realpath(path)
    if not os.path.isfile(real) or suffix_of(real) in NEVER_READ or _is_placeholder(real):
        return
    if not _is_earlier_output(real, own_key):
        raise OrbifieldError(
            f"{path}: the output would overwrite a file that is not an earlier output of this "
            "command: choose another name, or delete the file"
        )


def guard_model_output(path: PathLike, inputs: Inputs = ()) -> None:
    """A model may have any name. It replaces only a model, an empty file or an .orbi file."""
    from orbifield.learning.model.file import MANIFEST

    refuse_inputs(path, inputs)
    check_output(path)
    if Path(path).suffix == ".orbi" or not os.path.isfile(path) or not os.path.getsize(path):
        return
    try:
        with zipfile.ZipFile(path) as archive:
            archive.getinfo(MANIFEST)
    except (zipfile.BadZipFile, KeyError, OSError):
        raise OrbifieldError(
            f"{path}: the model would overwrite a file that is not one: choose another name"
        ) from None


def files_among(inputs: Inputs) -> list[Path]:
    """The files that these name, with the structure files in the folders that they name."""
    paths = [Path(os.path.expanduser(each)) for each in inputs if each]
    folders = filter(os.path.isdir, paths)
    return [*filter(os.path.isfile, paths), *list_files(folders)]


def refuse_inputs(path: PathLike, inputs: Inputs) -> None:
    if os.path.isfile(path) and any(
        os.path.exists(file) and os.path.samefile(path, file) for file in files_among(inputs)
    ):
        raise OrbifieldError(f"{path}: the output would overwrite an input: choose another name")


def _is_placeholder(path: str) -> bool:
    """Whether a file is empty, or one short line from which nothing can be read."""
    if os.path.getsize(path) > SHORT or not os.access(path, os.R_OK):
        return False
    lines = Path(path).read_bytes().strip().splitlines()
    return len(lines) <= 1 and not len(read(path, on_failure=lambda _: None))


def _is_earlier_output(path: str, own_key: str | None) -> bool:
    suffix = suffix_of(path)
    try:
        if suffix in _COLUMN_READERS:
            columns = _COLUMN_READERS[suffix](path)
            header = "\t".join(columns)
            is_own = columns[:2] == ["id", "formula"] and header == own_key
            is_own |= columns == ["id", "formula", own_key, "change"]
            return is_own or any(re.fullmatch(each, header) for each in _RESULTS)
        return own_key in _structure_keys(path)
    except Exception:  # each library has its own errors for a file that is not what it seems
        return False


# Each of these gives the names in a file that is laid out as we write it, and none in any other.
# So a file of ours counts as the user's once another program has saved it.


def _structure_keys(path: str) -> list[str]:
    with open_bytes(path) as file:
        first, second, rest = file.read(MIB).decode(errors="replace").split("\n", 2)
    if first.startswith("data_1_") and second == RECORD_TAG:
        return re.findall(r'"(\w+)":', rest.partition("\n;")[0])
    return re.findall(r"(\w+)=", second) if WRITTEN_BY_US.match(second) else []


def _csv_columns(path: str) -> list[str]:
    with open(path, encoding="utf-8", newline="") as file:
        header, rows = file.readline(), file.read(MIB)
    if re.search("[A-Z]", re.sub(r'"[^"]*"?', "", rows)):  # R's NA and TRUE
        return []
    names = next(csv.reader([header]))
    quoted = ",".join('"' + name.replace('"', '""') + '"' for name in names)
    return names if names[0] and header == quoted + "\n" else []


def _json_columns(path: str) -> list[str]:
    with open(path, encoding="utf-8", newline="") as file:
        is_ours = file.read(2) == "[\n"
        return list(json.loads(file.readline().rstrip(",\n"))) if is_ours else []


def _parquet_columns(path: str) -> list[str]:
    import pyarrow.parquet as pq

    footer = pq.read_metadata(path)
    is_ours = footer.created_by.startswith("parquet-cpp") and not footer.metadata
    return footer.schema.names if is_ours else []


def _xlsx_columns(path: str) -> list[str]:
    from openpyxl import load_workbook

    with open(path, "rb") as file:
        book = load_workbook(file, read_only=True)
        # We write row by row, so the sheet does not state its size.
        is_ours = book.sheetnames == [SHEET] and book[SHEET].max_row is None
        return list(next(book[SHEET].values)) if is_ours else []


_COLUMN_READERS = {
    ".csv": _csv_columns,
    ".json": _json_columns,
    ".parquet": _parquet_columns,
    ".xlsx": _xlsx_columns,
}
