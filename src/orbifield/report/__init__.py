"""Figures and self-contained HTML pages, made from results that other layers computed."""

from orbifield.report import figures
from orbifield.report.page import write_page

__all__ = ["figures", "write_page"]
