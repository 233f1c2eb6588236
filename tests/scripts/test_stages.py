from dataclasses import replace
from types import ModuleType

import ase.build
import numpy as np
from bundled.stages import keep

from orbifield.structures import as_structures


def test_a_stage_is_reused_until_its_data_or_settings_change(tmp_path):
    runs, settings, table = [], ModuleType("settings"), tmp_path / "labels.csv"
    settings.STEPS, cells = 10, as_structures([ase.build.bulk("Fe")])
    table.write_text("1")

    def run(cells):
        def train():
            runs.append(1)
            return {"run": np.array(len(runs))}

        return keep(tmp_path / "stage.npz", train, cells, settings, table)["run"]

    assert run(cells) == 1
    assert cells.volumes.all()  # which it now caches
    assert run(replace(cells, sources=np.array(["elsewhere"], object))) == run(cells) == 1
    assert run(replace(cells, info={"energy": np.ones(1)})) == 2
    settings.STEPS = 20
    assert run(cells) == 3
    table.write_text("2")
    assert run(cells) == 4
