import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import srgauge
from kit import dataset, image_pair, save
from srgauge.render.charts import Axis

HOSTILE = "<img src=x onerror=\"document.title='run'\">"

# Uses the table as a reader would, and leaves what it saw in the document.
PROBE = """<script>(async () => {
  const $ = (selector) => document.querySelector(selector);
  while (!$("#rows td")) await new Promise((resolve) => setTimeout(resolve, 20));
  const column = (title) => [...document.querySelectorAll("#rows th")].findIndex((th) => th.textContent === title);
  const cells = (title) => [...$("#rows").tBodies[0].rows].map((row) => row.cells[column(title)].textContent);
  const seen = { count: $("#count").textContent, names: cells("Name") };
  for (const order of ["rising", "falling"]) {
    document.querySelectorAll("#rows th button")[column("PSNR")].click();
    seen[order] = cells("PSNR").map(Number);
  }
  $("#filter").value = "002";
  $("#filter").dispatchEvent(new Event("input"));
  Object.assign(seen, { filtered: cells("Name"), title: document.title });
  seen.broken = [...document.images].filter((image) => !image.naturalWidth).length;
  console.log("SEEN" + JSON.stringify(seen) + "SEEN");
  window.close();
})()</script>"""


@pytest.fixture
def page(tmp_path, evaluate, command):
    """A report on a regression in one corner of one image."""
    hr, old, new = dataset(tmp_path, 4, (("old", 6), ("new", 6)), (100, 160, 3))
    damaged = image_pair((100, 160, 3), 2)[1]
    damaged[70:90, 120:150] = 0
    save(new / "002.png", damaged)
    for folder in (hr, old, new):
        (folder / "000.png").rename(folder / f"{HOSTILE}.png")
    evaluate(hr, old, "baseline")
    evaluate(hr, new, maps="none")
    command("check", "run", "--baseline", "baseline", "--history", "history.parquet")

    def text():
        assert (
            command("report", "run", "--baseline", "baseline", "--history", "history.parquet", "-o", "r.html").code == 0
        )
        return (tmp_path / "r.html").read_text()

    return text


@pytest.fixture
def large(tmp_path, evaluate):
    """A report on 200,000 rows with names that do not compress."""
    table, random = evaluate(*dataset(tmp_path, 1)).scores.take([0] * 200_000), np.random.default_rng(0)
    columns = {
        "name": [random.bytes(16).hex() for _ in range(len(table))],
        "psnr": random.normal(30, 3, len(table)),
        "ssim": random.random(len(table)),
    }
    for name, values in columns.items():
        table = table.set_column(table.schema.get_field_index(name), name, pa.array(values))
    for name in ("large", "before"):
        pq.write_table(table, tmp_path / f"{name}.parquet")
    srgauge.write_report(tmp_path / "large.parquet", tmp_path / "large.html", baseline=tmp_path / "before.parquet")
    return tmp_path / "large.html"


def test_the_page_leads_with_the_verdict_and_needs_no_network(page, tmp_path):
    text = page()
    assert re.findall(r'<section id="(\w+)"', text) == [
        "verdict",
        "regressions",
        "history",
        "summary",
        "worst",
        "pairs",
    ]
    assert not re.search(r"(src|href)=\"(?!data:)|https?://|url\(", text)
    assert HOSTILE not in text
    assert HOSTILE in html.unescape(text)
    regression = text.partition('id="regressions"')[2].partition("</section>")[0]
    assert re.findall("<figcaption>([^<(]*)", regression) == [
        "Reference",
        "Baseline",
        "Reconstruction",
        "SSIM map",
        "Change in SSIM ",
    ]
    left, top, width, height = map(
        float, re.search(r"left:(.*?)%;top:(.*?)%;width:(.*?)%;height:(.*?)%", regression).groups()
    )
    assert left < 100 * 135 / 160 < left + width
    assert top < 80 < top + height

    shutil.copy(tmp_path / "new/002.png", tmp_path / "old")  # the baseline's outputs were overwritten
    assert "<figcaption>Baseline" not in page()


def test_200_000_pairs_stay_under_20_mb(large):
    assert large.stat().st_size < 20e6


def chromium(folder, *arguments):
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
        "--no-first-run",
    ]
    as_root = ["--no-sandbox"] * (os.geteuid() == 0)
    return [
        shutil.which("chromium"),
        "--headless",
        "--disable-gpu",
        f"--user-data-dir={folder}/profile",
        *quiet,
        *as_root,
        *arguments,
    ]


def use(path, spawn):
    probed = path.with_name("probed.html")
    probed.write_text(path.read_text().replace("</body>", f"{PROBE}</body>"))
    browser = spawn(
        *chromium(path.parent, "--enable-logging=stderr", "--remote-debugging-port=0", probed.as_uri()),
        stderr=subprocess.PIPE,
    )
    line = next(line for line in browser.stderr if ":CONSOLE" in line)
    assert "SEEN" in line, line
    browser.kill()
    return json.loads(line.split("SEEN")[1])


@pytest.mark.system
def test_in_chromium(page, tmp_path, spawn):
    page()
    subprocess.run(
        chromium(
            tmp_path, "--window-size=1280,900", f"--screenshot={tmp_path}/shot.png", (tmp_path / "r.html").as_uri()
        ),
        check=True,
        capture_output=True,
    )
    assert (np.asarray(Image.open(tmp_path / "shot.png").convert("RGB")) == (0xFD, 0xEE, 0xEC)).all(
        2
    ).mean() > 0.03  # the red verdict
    seen = use(tmp_path / "r.html", spawn)
    assert (seen["count"], seen["names"][0], seen["filtered"]) == ("1 to 4 of 4", "002", ["002"])
    assert HOSTILE in seen["names"]
    assert seen["rising"] == sorted(seen["rising"]) == seen["falling"][::-1]
    assert (seen["title"], seen["broken"]) == ("run \u00b7 srgauge", 0)


@pytest.mark.system
def test_a_large_page_in_chromium(large, spawn):
    seen = use(large, spawn)
    assert seen["count"] == "1 to 50 of 200000"
    assert seen["rising"][-1] < 22 < 38 < seen["falling"][-1]


def test_dates_on_an_axis_do_not_touch():
    for days in range(1, 40):
        ticks = Axis.around([0, days], 62, 510).ticks(lambda day: "2030-01-01")
        assert len(ticks) > 1
        assert np.diff([place for place, _ in ticks]).min() > 80
