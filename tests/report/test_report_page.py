"""The report as a page."""

import base64
import html
import itertools
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.textpath import TextPath

import mdcrbm

LABELS = {"car": "<script>1</script>", "walk": "$x$", "bike": "=1+1", "other": "_$\\frac{ 地\x01"}


@pytest.fixture(scope="module")
def evaluation(city, new_trips):
    train, test = (
        table.replace(LABELS).rename(columns={"age": "<b>{{7*7}}"})
        for table in (city[:3000], new_trips)
    )
    return mdcrbm.RBM(4, epochs=2).fit(train).evaluate(test, train=train)


@pytest.fixture(scope="module")
def saved(evaluation, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "report.html"
    with matplotlib.rc_context({"text.usetex": True}):  # the user's settings must not reach it
        evaluation.save(path)
    return path


@pytest.fixture(scope="module")
def page(saved):
    return saved.read_text("utf-8")


def sections(page):
    return re.findall(r'<section id="(\w+)"', page)


def images(page):
    contents = re.findall(r'base64,([^"]*)"', page)
    return [ElementTree.fromstring(base64.b64decode(content)) for content in contents]


def test_it_opens_with_the_verdict_and_every_link_leads_to_a_section(page, evaluation):
    assert sections(page) == [
        *("verdict", "columns", "hours", "modes", "flows", "tables", "detection", "impossible"),
        *("prediction", "calibration", "absent", "copying", "learning"),
    ]
    assert html.unescape(re.search("<h2>(.*?)</h2>", page)[1]) == evaluation.verdict
    addresses = re.findall(r'(?:href|src)="([^"]*)"', page)
    assert {a[1:] for a in addresses if not a.startswith("data:")} == set(sections(page)[1:])


def test_labels_stay_text(page):
    assert "<script" not in page
    assert "&lt;b&gt;{{7*7}}" in page
    texts = {text for image in images(page) for text in image.itertext()}
    assert {label.replace("\x01", " ") for label in LABELS.values()} <= texts


def test_many_modes_are_named_and_long_ticks_stay_apart():
    rng, rows = np.random.default_rng(0), 1000
    modes = [f"a mode numbered {i:02}" for i in range(15)]
    trips = pd.DataFrame(
        {
            "mode": rng.choice(modes, rows),
            "income": rng.uniform(1e7, 7e7, rows),
            "longitude": rng.uniform(-122.403, -122.4, rows),
        }
    )
    drawn = images(mdcrbm.RBM(2, epochs=1).fit(trips[:500]).evaluate(trips[500:])._page)[:3]
    assert set(modes) <= set(drawn[0].itertext())
    for image in drawn:
        ticks = [
            g.find(".//{*}text") for g in image.iterfind(".//{*}g") if "xtick" in g.get("id", "")
        ]
        assert len({tick.text for tick in ticks}) == len(ticks) > 1
        halves = [TextPath((0, 0), tick.text, 8.5).get_extents().width / 2 for tick in ticks]
        spans = [(float(tick.get("x")), half) for tick, half in zip(ticks, halves, strict=True)]
        assert all(a + half < b - other for (a, half), (b, other) in itertools.pairwise(spans))


def test_sections_that_do_not_apply_are_left_out(city, new_trips, tmp_path):
    mdcrbm.RBM(validation=0).fit(city[["day"]][:200]).evaluate(new_trips).save(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert sections(page) == ["verdict", "columns", "tables", "detection", "copying", "learning"]
    assert "--train" in page


def test_a_notebook_gets_the_page_in_a_frame_of_its_own(evaluation, page):
    inner = re.fullmatch(
        r'<iframe sandbox [^<>]*srcdoc="([^"<>]*)"></iframe>', evaluation._repr_html_()
    )
    assert html.unescape(inner[1]).replace('<base href="about:srcdoc">', "") == page


def test_importing_the_package_loads_no_plotting_or_frame_library():
    heavy = {"scipy", "matplotlib", "jinja2", "pandas", "lightgbm"}
    code = f"import sys, mdcrbm._cli; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_browser_draws_every_chart_and_fits_a_phone(page, tmp_path):
    if (browser := shutil.which("chromium") or shutil.which("google-chrome")) is None:
        pytest.skip("neither chromium nor google-chrome is installed")
    # The page forbids scripts of its own, so a page around it does the measuring.
    probe = tmp_path / "probe.html"
    probe.write_text(
        f"""<!DOCTYPE html><meta charset="utf-8">
        <iframe style="width:375px;border:0" srcdoc="{html.escape(page)}"></iframe>
        <script>onload = () => {{
          const {{images, scripts, documentElement: root}} = frames[0].document;
          const drawn = [...images].filter(image => image.naturalWidth > 0).length;
          document.body.textContent = [drawn, scripts.length, root.scrollWidth - root.clientWidth];
        }}</script>""",
        "utf-8",
    )
    options = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    command = [browser, *options, f"--user-data-dir={tmp_path / 'profile'}", probe.as_uri()]
    shown = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    assert re.search("<body>(.*?)</body>", shown, re.S)[1].strip() == f"{page.count('<img')},0,0"
