"""Small results of every kind. Ids, classes, a target and a unit are all written as markup."""

import shutil

import pytest
from samples import ROOT, toy_crystals

import orbifield as of

SCRIPT = "<script>alert(1)</script>"
LINK = '<a href="x">%{y}$a$</a>'
FLAGS = [
    "--disable-gpu",
    "--disable-3d-apis",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="session")
def crystals():
    crystals = toy_crystals(48)
    for atoms in crystals:
        atoms.info["id"] = SCRIPT + atoms.info["id"]
        atoms.info["kind"] = SCRIPT if atoms.info["kind"] == "oxide" else LINK
        atoms.info[LINK] = atoms.info["energy"]
    crystals[1].info["id"] = "=1+1"
    return of.as_structures(crystals)


@pytest.fixture(scope="session")
def regression(crystals):
    recipes = ["ofm-tree", "ofm-knn"]
    return of.evaluate(crystals, LINK, recipes, folds=3, unit=SCRIPT, calibrate=True)


@pytest.fixture(scope="session")
def classification(crystals):
    """A third of the labels are swapped, so that there are mistakes to show."""
    kinds = crystals.info["kind"].copy()
    kinds[0::6], kinds[1::6] = LINK, SCRIPT
    return of.evaluate(crystals, kinds, "ofm-knn", splits=30)


@pytest.fixture(scope="session")
def energy_model(crystals):
    return of.train(crystals, "energy", "ofm-tree", unit="eV")


@pytest.fixture(scope="session")
def spin_model(crystals):
    return of.train(crystals, "spin", "ofm-tree", absolute=True, elements="Fe,Co,Ni,O", unit="μB")


@pytest.fixture(scope="session")
def kind_model(crystals):
    return of.train(crystals, "kind", "ofm-tree")


@pytest.fixture(scope="session")
def magnet():
    return of.explain_predictions("site-moment", of.read(ROOT / "examples" / "Nd2Fe14B.cif"))[0]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def device():
    return {"viewport": {"width": 1280, "height": 900}}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "report.html"


@pytest.fixture
def visit(browser, path, device):
    """Opens the report. An error, a dialog or a request, then or later, fails the test."""
    page, trouble = browser.new_page(**device), []
    page.set_default_timeout(90_000)
    local = (path.as_uri(), "data:", "blob:")
    page.on("console", lambda line: line.type == "error" and trouble.append(line.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda asked: asked.url.startswith(local) or trouble.append(asked.url))

    def open_page(n_plots=None):
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-drawn]")
        marks = ".point, .js-line, .hm image"
        drawn = page.eval_on_selector_all(
            ".plot", f"all => all.map(p => !!p.querySelector('{marks}'))"
        )
        assert drawn == [True] * (n_plots or len(drawn))
        assert page.locator("main script, main a, header script, h1 a").count() == 0
        return page

    yield open_page
    page.close()
    assert trouble == []
