"""One HTML file that holds its text, tables, figures and scripts, and asks for nothing else."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import jinja2
import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

import orbifield
from orbifield._files import PathLike, atomic_path
from orbifield.errors import OrbifieldError

Sections = Mapping[str, Any] | Iterable[tuple[str, Any]]


@dataclass
class Table:
    """A DataFrame with a heading, a line under it, and other names for some of its columns.

    `by_size` names a column whose size, whatever its sign, orders the rows from the largest down.
    """

    frame: pd.DataFrame
    title: str = ""
    reading: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    page_rows: int = 12
    by_size: str = ""


@dataclass(frozen=True)
class Caution:
    """What a reader must not miss."""

    text: str


@dataclass
class Command:
    text: str


@dataclass
class Highlights:
    """A few large numbers, by what they are."""

    values: Mapping[str, str]


@dataclass
class Terms:
    """What words mean."""

    meanings: Mapping[str, str]


def write_page(title: str, sections: Sections, path: PathLike, *, subtitle: str = "") -> None:
    """Write a page that works offline and looks like the reports.

    Parameters
    ----------
    title, subtitle : str
    sections : a dict of heading to content, or (heading, content) pairs
        Content is one item or a list of them: a paragraph of plain text, a DataFrame, a Plotly
        figure, or a dict of names and values. Figures that follow each other share a row. An
        empty heading is not shown.
    path : an .html file
    """
    data: list[str] = []
    laid_out = []
    for heading, content in sections.items() if isinstance(sections, Mapping) else sections:
        items = content if isinstance(content, list | tuple) else [content]
        blocks = [_block(item, data) for item in items]
        runs = [(kind, list(run)) for kind, run in groupby(blocks, lambda block: block["kind"])]
        laid_out += [{"heading": heading, "runs": runs}] if heading or runs else []
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "template"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    html = pages.get_template("page.html").render(
        title=title,
        subtitle=subtitle,
        sections=laid_out,
        # In a script, only "<" can begin anything that HTML reads.
        data=f"[{','.join(data)}]".replace("<", "\\u003c"),
        plotly=get_plotlyjs(),
        version=orbifield.__version__,
    )
    with atomic_path(path) as draft:
        draft.write_text(html, "utf-8", "replace")


def _block(item: Any, data: list[str]) -> dict[str, Any]:
    """What the template needs of an item. The JSON of a figure or a table goes to `data`."""
    match item:
        case str():
            return {"kind": "text", "text": item}
        case Caution(text) | Command(text):
            return {"kind": type(item).__name__.lower(), "text": text}
        case Highlights(pairs) | Terms(pairs):
            return {"kind": type(item).__name__.lower(), "pairs": pairs}
        case Mapping():
            return {"kind": "facts", "pairs": item}
        case pd.DataFrame():
            return _block(Table(item), data)
        case Table():
            data.append(_table_json(item))
            return {"kind": "table", "index": len(data) - 1, "table": item}
        case go.Figure():
            data.append(item.to_json(validate=False))
            meta = item.layout.meta if isinstance(item.layout.meta, dict) else {}
            hints = {key: meta.get(key) for key in ("reading", "wide", "turnable", "sites")}
            return hints | {"kind": "figure", "index": len(data) - 1}
    raise OrbifieldError(
        f"a page holds text, DataFrames, dicts and Plotly figures, not a {type(item).__name__}"
    )


def _table_json(table: Table) -> str:
    frame = table.frame
    if frame.index.names != [None] or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(names=[n or "" for n in frame.index.names], allow_duplicates=True)
    columns = [
        {"name": table.labels.get(str(name), str(name))}
        | _cells(values)
        | ({"bySize": True} if table.by_size and name == table.by_size else {})
        for name, values in frame.items()
    ]
    return json.dumps(columns, ensure_ascii=False, separators=(",", ":"), allow_nan=False)


def decimals_for(numbers: np.ndarray) -> int:
    """How many decimals suit a column's typical number."""
    sizes = np.abs(numbers[np.isfinite(numbers) & (numbers != 0)])
    if (sizes % 1 == 0).all():
        return 0
    return int(max(2 - np.floor(np.log10(np.quantile(sizes, 0.75))), 1))


def _cells(values: pd.Series) -> dict[str, Any]:
    """A column's values, and for numbers their decimals."""
    if pd.api.types.is_bool_dtype(values) or not pd.api.types.is_numeric_dtype(values):
        return {"values": values.astype(str).where(values.notna(), "").tolist()}
    numbers = values.to_numpy(np.float64, na_value=np.nan)
    finite = np.isfinite(numbers)
    decimals = decimals_for(numbers)
    cells = np.empty(len(numbers), object)
    cells[finite] = [float(f"{x:.7g}") if decimals else int(x) for x in numbers[finite].tolist()]
    # JSON has no infinity, and JavaScript reads this text as one.
    cells[~finite] = [None if np.isnan(x) else json.dumps(x) for x in numbers[~finite]]
    return {"values": cells.tolist(), "decimals": decimals}
