"""What the studies share: their arguments, and a page whose tables are also printed."""

import argparse
import textwrap
from pathlib import Path

import pandas as pd
import plotly.express as px
import plotly.graph_objects as go

import orbifield as of
from orbifield.report import figures, write_page

px.defaults.template = figures.style(go.Figure()).layout.template


class Study:
    """One run of a study script, which needs the data sets of these `names`."""

    def __init__(self, title, paper, names):
        parser = argparse.ArgumentParser(description=f"{title}: remakes {paper}")
        parser.add_argument("data", type=Path, metavar="DATA_DIR", help="holds the data sets")
        parser.add_argument("--quick", action="store_true", help="a trial on a few rows and splits")
        parser.add_argument("--jobs", type=int, default=-1, help="threads (default: all cores)")
        parser.add_argument("--output", type=Path, default=Path(), metavar="DIR")
        options = parser.parse_args()
        self.quick, self.jobs, self.output = options.quick, options.jobs, options.output
        self.title, self.sections = title, {}
        self.subtitle = f"{paper}, remade on stand-in data."
        self.subtitle += " This is a quick trial: quote none of its numbers." * self.quick
        if self.jobs == 0:
            parser.error("--jobs cannot be 0")
        try:
            self.data = {name: of.read(options.data / f"{name}.extxyz.gz") for name in names}
            self.output.mkdir(parents=True, exist_ok=True)
        except (of.OrbifieldError, OSError) as error:
            parser.exit(1, f"{error}\n")
        print(title, self.subtitle, sep="\n")

    def sample(self, name, n_quick, most_sites=12):
        """A data set, or in a quick run about `n_quick` of its small structures."""
        structures = self.data[name]
        if not self.quick:
            return structures
        small = structures[structures.sizes <= most_sites]
        return small[:: max(1, len(small) // n_quick)]

    def add(self, heading, *parts):
        """A section of paragraphs, tables and figures. All but the figures are printed."""
        self.sections[heading] = parts
        print(f"\n{heading}\n{'-' * len(heading)}")
        for part in parts:
            if isinstance(part, str):
                print(textwrap.fill(part, 100), end="\n\n", flush=True)
            elif isinstance(part, pd.DataFrame):
                print(part.to_string(index=False, na_rep=""), end="\n\n", flush=True)

    def write(self, name):
        write_page(self.title, self.sections, self.output / name, subtitle=self.subtitle)
        print(f"Wrote {self.output / name}")


def titled(figure, title, reading=None):
    """A figure with this title and, if given, this line under it."""
    figure = figure.update_layout(title=title)
    return figure if reading is None else figure.update_layout(meta={"reading": reading})
