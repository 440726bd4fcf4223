import shutil

import pytest
from helpers import clip_of, walking
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
HOSTILE = "<img src=x onerror=alert(1)><!--<script>.mp4"


@pytest.fixture
def page():
    if CHROMIUM is None:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE).new_page()


def test_the_viewer_scrubs_and_orbits_without_the_network(page, tmp_path):
    poses = clip_of(walking(30), walking(30, (1, 0.6, 4)), name=HOSTILE)
    poses.save(path := tmp_path / "out.html")
    events = []
    for event in ("request", "pageerror", "dialog"):
        page.on(event, lambda item: events.append(getattr(item, "url", item)))
    page.goto(path.as_uri())

    pictures = [page.locator("#scene").screenshot()]
    page.locator("input").fill("15")
    pictures.append(page.locator("#scene").screenshot())
    page.locator("#scene").drag_to(page.locator("#scene"), target_position={"x": 100, "y": 100})
    pictures.append(page.locator("#scene").screenshot())
    assert len(set(pictures)) == 3 and events == [path.as_uri()]
    assert page.locator("output").text_content().startswith(f"{HOSTILE} frame 15, 0.50 s")

    knees = page.locator("#curves").screenshot()
    page.locator("select").select_option("hip_flexion")
    assert page.locator("#curves").screenshot() != knees
    highest = max(poses.joint_angles()[f"{side}_hip_flexion"].max() for side in ("left", "right"))
    assert page.evaluate("[plot.curves.length, plot.high]") == pytest.approx([4, highest], abs=0.01)

    page.set_content(poses[:0]._repr_html_())
    assert page.frame_locator("iframe").locator("output").text_content() == "Nobody in view"
