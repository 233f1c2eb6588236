"""Draw docs/report.png: python scripts/make_readme_picture.py DATA_DIR

It trains the default recipe on the site moments of iron's intermetallics, and needs Chromium.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import orbifield as of
from orbifield.report import write_page
from orbifield.structures.composition import element_amounts
from orbifield.structures.elements import SPECIES, parse_elements

ROOT = Path(__file__).parents[1]
ANIONS = parse_elements("H,N,chalcogens,halogens")
N_TRAINED = 700


def main(data: Path) -> None:
    crystals = of.read(data / "site_moments.extxyz.gz")
    amounts = element_amounts(crystals)
    is_metal = (amounts[:, SPECIES["Fe"]] > 0) & ~amounts[:, ANIONS].any(axis=1)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(is_metal))[:N_TRAINED]
    metals = crystals[np.sort(rows)]
    metals.arrays["moment"] = np.abs(metals.arrays["magmom_dft"])
    model = of.train(metals, "moment", elements="Fe", unit="μB")
    (why,) = of.explain_predictions(model, of.read(ROOT / "examples" / "Nd2Fe14B.cif"))
    assert why.site_values is not None and model.validation is not None
    site = int(why.site_values.idxmax())
    figures = [of.figures.structure(why), of.figures.bonds(why, site)]
    figures += [of.figures.orbital_map(why), of.figures.parity(model.validation)]
    for figure in figures:
        figure.layout.height = 440
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        path = Path(folder) / "page.html"
        write_page("Nd2Fe14B", [("", [why.summary, *figures])], path)
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1120, "height": 900}, device_scale_factor=1.5)
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-drawn]", timeout=120_000)
        page.locator("main").screenshot(path=ROOT / "docs" / "report.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
