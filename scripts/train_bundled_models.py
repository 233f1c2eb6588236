"""Make the bundled models with `orbifield train`: train_bundled_models.py DATA_DIR [NAME...]"""

import subprocess
import sys
import tempfile
from pathlib import Path

import orbifield as of
from orbifield.learning.bundled.physics import FOLDER, FROZEN_4F
from orbifield.structures.elements import LAST_DESCRIBED, SYMBOLS


def arguments(name: str, data: Path, scratch: Path) -> list[str | Path]:
    if name == "formation-energy":
        structures = of.read(data / "formation_energy.extxyz.gz")
        of.write(structures[structures.info["suspect"] == 0], scratch / "trusted.extxyz")
        return [scratch / "trusted.extxyz", "--target", "formation_energy", "--unit", "eV/atom"]
    if name == "site-moment":
        # The zeros on frozen 4f shells are not physical, so they must not be learned.
        elements = [SYMBOLS[z] for z in range(1, LAST_DESCRIBED + 1) if z not in FROZEN_4F]
        files = [data / "site_moments.extxyz.gz", data / "site_moments_nonmagnetic.extxyz.gz"]
        options = ["--absolute", "--unit", "μB", "--elements", ",".join(elements)]
        return [*files, "--target", "magmom_dft", *options]
    return [data / "uranium_order.extxyz.gz", "--target", "order"]


def main(data: Path, names: list[str]) -> None:
    FOLDER.mkdir(exist_ok=True)
    for name in names or ["formation-energy", "site-moment", "uranium-order"]:
        with tempfile.TemporaryDirectory() as scratch:
            draft = Path(scratch) / "model.orbi"
            command = [sys.executable, "-m", "orbifield", "train", "-o", draft]
            options = ["--group-by", "formula", "--no-examples"]
            subprocess.run([*command, *arguments(name, data, Path(scratch)), *options], check=True)
            model = of.load(draft)
        model.name = name  # which attaches its caveats
        model.save(FOLDER / f"{name}.orbi")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
