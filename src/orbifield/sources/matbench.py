"""The structure tasks of Matbench v0.1 (Dunn et al., npj Comput. Mater. 6, 138, 2020)."""

import gzip
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from orbifield._progress import track
from orbifield.errors import OnFailure, OrbifieldError
from orbifield.sources.parsing import Record
from orbifield.sources.records import in_batches
from orbifield.structures import Structures
from orbifield.structures.building import concatenate
from orbifield.structures.io.documents import parse_pymatgen

HOST = "https://ml.materialsproject.org/projects"
FOLDS, SEED = 5, 18012019  # as in Matbench's script that made its validation file
BLOCK = 1 << 22  # characters


class Task(NamedTuple):
    target: str
    rows: int
    sha256: str
    is_classification: bool = False


# Rows and hashes are those of matminer's dataset_metadata.json.
TASKS = {
    "matbench_dielectric": Task(
        "n", 4_764, "83befa09bc2ec2f4b6143afc413157827a90e5e2e42c1eb507ccfa01bf26a1d6"
    ),
    "matbench_jdft2d": Task(
        "exfoliation_en", 636, "26057dc4524e193e32abffb296ce819b58b6e11d1278cae329a2f97817a4eddf"
    ),
    "matbench_log_gvrh": Task(
        "log10_G_VRH", 10_987, "098af941f4c663270f1fe21abf20ffad6fb85ecbfcba5786ceac03983ac29da7"
    ),
    "matbench_log_kvrh": Task(
        "log10_K_VRH", 10_987, "44b113ddb7e23aa18731a62c74afa7e5aa654199e0db5f951c8248a00955c9cd"
    ),
    "matbench_mp_e_form": Task(
        "e_form", 132_752, "dedcb1d4ba2e3e50dbdd45ba5bc647a00e9c2bcf8f8bf556dc8e92caa39eb21f"
    ),
    "matbench_mp_gap": Task(
        "gap_pbe", 106_113, "58b65746bd88329986ed66031a2ac1369c7c522f7bc9f9081528e07097c2c057"
    ),
    "matbench_mp_is_metal": Task(
        "is_metal",
        106_113,
        "9a028ed5750a4c76ca36e9f3c8d48fe0bf3fb21b76ec2289e58ae7048d527919",
        is_classification=True,
    ),
    "matbench_perovskites": Task(
        "e_form", 18_928, "4641e2417f8ec8b50096d2230864468dfa08278dc9d257c327f65d0305278483"
    ),
    "matbench_phonons": Task(
        "last_phdos_peak", 1_265, "4db551f21ec5f577e6202725f10e34dfc509aa7df3a6bdaac497da7f6dbbb9b3"
    ),
}


def read_task(name: str, path: Path, on_failure: OnFailure) -> Structures:
    """A task in its official order, with Matbench's ids and each row's test fold."""
    task = TASKS[name]
    prefix, digits = name.replace("matbench", "mb").replace("_", "-"), len(str(task.rows))
    targets: dict[str, Any] = {}

    def records(file: IO[str]) -> Iterator[Record]:
        for number, (structure, target) in enumerate(_rows(file, path), 1):
            id_ = f"{prefix}-{number:0{digits}}"
            targets[id_] = target
            yield Record(id_, structure, {task.target: target})

    with gzip.open(path, "rt", encoding="utf-8") as file:
        tracked = track(records(file), "Reading", task.rows)
        structures = concatenate(
            list(in_batches(tracked, parse_pymatgen, name, on_failure=on_failure))
        )
    # Folds are drawn over all rows, so that an unusable structure moves no other.
    folds = official_folds(np.array(list(targets.values())), stratified=task.is_classification)
    fold_of = dict(zip(targets, folds.tolist(), strict=True))
    column = np.array([fold_of[id_] for id_ in structures.ids], np.float64)
    return replace(structures, info=structures.info | {"fold": column})


def official_folds(targets: np.ndarray, *, stratified: bool) -> np.ndarray:
    """The fold, from 0 to 4, in which each row is tested."""
    from sklearn.model_selection import KFold, StratifiedKFold

    splitter = (StratifiedKFold if stratified else KFold)(FOLDS, shuffle=True, random_state=SEED)
    folds = np.empty(len(targets), np.int64)
    for fold, (_, tested) in enumerate(splitter.split(targets, targets)):
        folds[tested] = fold
    return folds


def _rows(file: IO[str], path: Path) -> Iterator[list[Any]]:
    """The rows of `{"index": [...], "columns": [...], "data": [[structure, target], ...]}`.

    They are decoded one by one, since the largest tasks would take many gigabytes as a whole.
    """

    def more() -> str:
        if block := file.read(BLOCK):
            return block
        raise OrbifieldError(f"{path}: the file is not a whole Matbench table")

    text = ""
    while not (opening := re.search(r'"data"\s*:\s*\[', text)):
        text += more()
    position = opening.end()
    decoder, next_token = json.JSONDecoder(), re.compile(r"[^\s,]")
    while True:
        token = next_token.search(text, position)
        if token and token.group() == "]":
            return
        try:
            row, position = decoder.raw_decode(text, token.start() if token else position)
        except json.JSONDecodeError:  # the row goes on in the next block
            text, position = text[position:] + more(), 0
        else:
            yield row if isinstance(row[0], dict) else row[::-1]
