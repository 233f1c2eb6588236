"""A page in an ordinary Firefox, which Playwright cannot drive and Mozilla's Marionette can."""

import shutil

import pandas as pd
import pytest

from orbifield.report import figures, write_page

OFFLINE = {"network.dns.disabled": True, "network.proxy.type": 0}
BALLS = "document.querySelector('.plot').data.find(trace => trace.hovertext)"


@pytest.fixture
def firefox(tmp_path):
    driver = pytest.importorskip("marionette_driver.marionette")
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("needs Firefox on the PATH")
    options = {"headless": True, "prefs": OFFLINE, "gecko_log": str(tmp_path / "gecko.log")}
    browser = driver.Marionette(bin=program, port=0, workspace=str(tmp_path), **options)
    browser.start_session()
    yield browser
    browser.quit(in_app=False)


def test_a_structure_and_a_table(firefox, path, magnet):
    from marionette_driver import Wait

    def value(script):
        return firefox.execute_script(f"return {script}", sandbox=None)

    def until(script):
        Wait(firefox, timeout=90).until(lambda _: value(script), message=script)

    def find(selector):
        return firefox.find_elements("css selector", selector)[-1]

    rows = pd.DataFrame({"site": magnet.site_names} | {f"value {k}": 1.5 * k for k in range(9)})
    write_page("Magnet", {"": [figures.structure(magnet, 48), rows]}, path)
    firefox.set_window_rect(width=400, height=900)  # or as narrow as it allows
    firefox.navigate(path.as_uri())
    until("document.body.dataset.drawn")

    site, ball = value(f"{BALLS}.customdata.at(-1)"), find(".scatterlayer .point")
    mouse = firefox.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
    mouse.pointer_move(0, 0, origin=ball).perform()
    until(f"document.querySelector('.hovertext')?.textContent.includes('site {site}')")
    mouse.click().perform()
    until(f"document.querySelector('select').value === '{site}' && {BALLS}.x.length < 25")
    reach = value(f"Math.max(...{BALLS}.x)")
    find(".nearer").click()
    until(f"Math.max(...{BALLS}.x) > 1.3 * {reach}")

    find("input").send_keys("Fe4 8j")
    assert find(".pager span").text == "1 to 8 of 8"
    assert value(
        "[...document.querySelectorAll('td')]"
        ".every(cell => cell.getBoundingClientRect().right < innerWidth)"
    )
