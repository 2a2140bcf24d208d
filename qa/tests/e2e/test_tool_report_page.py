# SPDX-License-Identifier: GPL-2.0-or-later
"""`pcp perfevent report --html`, on seeded archives, as Chromium shows it."""

import json
import math
import os
import random
import re
import resource
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from e2e.browser import CHROMIUM, Browser
from harness.cgroups import usable_mount
from harness.programs import BUILD, run
from incidents.generate import generate
from incidents.scenario import Options
from incidents.template import Machine
from incidents.truth import UTC_OFFSET

pytestmark = [pytest.mark.once, pytest.mark.skipif(
    os.geteuid() != 0 or not usable_mount(), reason="a seeded archive needs root and cgroup v2")]

DAYS = Options(seed=3, days=3, machine=Machine(cpus=4, processes=True), cgroups=8,
               incidents=("hog", "socket"), disruptions=("gap",))
GUEST = Options(seed=3, days=0.25, machine=Machine("vm", cpus=4), cgroups=8, incidents=("hog",),
                host="guest")
# The geometry and colours of the charts
MARGIN, TOP = 52, 7
LINE = [31, 95, 168, 255]
RETIRING, BACKEND_BOUND = [90, 169, 124, 255], [76, 120, 168, 255]


@dataclass
class Page:
    path: Path
    archive: Path
    report: dict
    truth: dict

    def incident(self, kind):
        """The truth about it, and its finding's number."""
        [incident] = [each for each in self.truth["incidents"] if each["type"] == kind]
        [number] = [i + 1 for i, finding in enumerate(self.report["findings"])
                    if finding["start"] < incident["end"] and finding["end"] > incident["start"]]
        return incident, number


def report(archive, *arguments, **options):
    return run([BUILD / "pcp-perfevent", "report", "-a", archive, *arguments], **options)


def page_of(archive, path, *arguments, truth=None, zone="-z"):
    printed = report(archive, zone, "--json", "--html", path, *arguments).stdout
    return Page(path, archive, json.loads(printed), truth)


def seeded_page(directory, options):
    truth = generate(directory / "archive", options, is_lean=True)
    return page_of(directory / "archive", directory / "page.html", truth=truth)


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    """It has more samples than a heat map has columns."""
    page = seeded_page(tmp_path_factory.mktemp("days"), DAYS)
    yield page
    shutil.rmtree(page.archive)


@pytest.fixture(scope="module")
def vm(tmp_path_factory):
    return seeded_page(tmp_path_factory.mktemp("vm"), GUEST)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not CHROMIUM:
        pytest.skip("chromium is not on the PATH")
    started = Browser(tmp_path_factory.mktemp("chromium"))
    yield started
    started.close()


class Tab:
    def __init__(self, browser, page, width):
        self.browser, self.page = browser, page
        self.view = page.report["start"], page.report["end"]
        browser.open(page.path, width)

    def each(self, selector, expression):
        return self.browser.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map((it) => {expression})")

    def texts(self, selector):
        return self.each(selector, "it.textContent")

    def x_of(self, canvas, when):
        start, end = self.view
        width = self.each(canvas, "it.clientWidth")[0] - MARGIN
        return MARGIN + int((when - start) / (end - start) * width)

    def pixels(self, canvas, when):
        """From the top of the plot to its bottom."""
        data = self.each(canvas, f"""{{
            const copy = new OffscreenCanvas(1, it.height - {TOP}).getContext("2d");
            copy.drawImage(it, -{self.x_of(canvas, when)}, -{TOP});
            return [...copy.getImageData(0, 0, 1, it.height - {TOP}).data];
        }}""")[0]
        return [data[i:i + 4] for i in range(0, len(data), 4)]

    def mouse(self, action, canvas, when, y=20):
        [box, *_] = self.each(canvas, """(it.scrollIntoView({block: "center"}),
                                          it.getBoundingClientRect().toJSON())""")
        # A scroll hides the tooltip, at the next frame.
        self.browser.evaluate("new Promise(requestAnimationFrame)")
        self.browser.mouse(action, box["x"] + self.x_of(canvas, when), box["y"] + y)

    def hover(self, canvas, when, y=20):
        self.mouse("Moved", canvas, when, y)
        return self.each("#tooltip", "it.hidden ? '' : it.innerText")[0]


@pytest.fixture
def show(browser):
    """Opens a page. It must raise no error, ask for nothing, and fit the window."""
    tabs = []
    yield lambda page, width=1280: tabs.append(Tab(browser, page, width)) or tabs[-1]
    [tab] = tabs
    assert browser.errors() == []
    assert browser.requests() == [tab.page.path.as_uri()]
    tab.each(".finding details", "it.open = true")
    assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert not re.search(r"NaN|undefined|null|\[object", tab.texts("main")[0])


def chart(section, key):
    return f"#{section} [data-key={key}] canvas"


def middle(span):
    return (span["start"] + span["end"]) / 2


def local(when):
    return time.strftime("%F %H:%M", time.gmtime(when + 30 + UTC_OFFSET))


def hovered_ipc(text):
    return float(re.search(r"^IPC\t([\d.]+)$", text, re.MULTILINE)[1])


def logged_ipc(page, start, total, cpu):
    """According to pmlogsummary, in the interval that begins then."""
    window = [time.strftime("@%F %T", time.gmtime(start + seconds)) for seconds in (-2, 62)]
    lines = run(["pmlogsummary", "-Z", "UTC", "-S", window[0], "-T", window[1], page.archive,
                 *(f"perfevent.bundle.ipc.{total}{name}" for name in ("instructions", "cycles"))])
    instructions, cycles = re.findall(rf"^perfevent.*{cpu}\S* +([\d.]+) ", lines.stdout, re.M)
    return float(instructions) / float(cycles)


def test_the_findings_come_first_in_the_words_and_zone_of_the_text(show, days):
    tab = show(days)
    findings = days.report["findings"] + days.report["recurring"]
    assert [each for each in tab.each("section", "it.id") if each != "recurring"] == [
        "findings", "machine", "chips", "cpus", "cgroups", "processes", "not-measured"]
    assert tab.texts(".finding h3") == [finding["title"] for finding in findings]
    assert tab.texts(".finding p") == [text for finding in findings for text in finding["text"]]
    assert tab.texts("#not-measured > ul li") == days.report["not_measured"]
    assert tab.texts("output") == [
        f"{local(days.report['start'])} to {local(days.report['end'])} CET"]
    culprit = days.report["findings"][0]["grew"][0]
    assert tab.texts("#cgroups h3")[0] == culprit["name"]
    assert "grew in finding 1" in tab.texts("#cgroups .row > .faint")[0]


@pytest.mark.parametrize("width", [1280, 390])
def test_a_short_incident_shows_in_every_chart_and_a_gap_in_none(show, days, width):
    tab = show(days, width)
    incident, _ = days.incident("socket")
    during, before = middle(incident), incident["start"] - 3 * 3600
    assert incident["end"] - incident["start"] < 0.01 * (tab.view[1] - tab.view[0])

    def lowest_line(when):
        return tab.pixels(chart("machine", "ipc"), when)[::-1].index(LINE)

    def backend_bound(when):
        return tab.pixels(chart("machine", "topdown"), when).count(BACKEND_BOUND)

    def redness(section, key, when):
        """Of the first row, which is on the slow socket. A lower value has more red."""
        return tab.pixels(chart(section, key), when)[1][0]

    assert lowest_line(during) < 0.85 * lowest_line(before)
    assert backend_bound(during) > 1.2 * backend_bound(before) > 0
    assert tab.pixels(chart("machine", "topdown"), before)[-3] == RETIRING
    assert redness("cpus", "ipc", during) > redness("cpus", "ipc", before) + 20
    assert redness("chips", "memory", during) < redness("chips", "memory", before) - 100
    if width > 1000:
        gap = max(days.report["gaps"], key=lambda each: each["end"] - each["start"])
        for canvas in [chart("machine", "ipc"), chart("machine", "topdown"), chart("cpus", "ipc")]:
            pixels = tab.pixels(canvas, middle(gap))[:-1]
            assert all(max(rgb) - min(rgb) < 20 and alpha for *rgb, alpha in pixels), "not grey"
        assert gap["reason"] in tab.hover(chart("machine", "ipc"), middle(gap))


def test_zooming_to_a_finding_gives_the_figures_of_each_sample(show, days):
    tab = show(days)
    _, number = days.incident("socket")
    finding, whole = days.report["findings"][number - 1], tab.texts("output")
    ipc, length = chart("machine", "ipc"), finding["end"] - finding["start"]
    assert "lowest and highest of" in tab.hover(ipc, middle(finding))

    tab.browser.evaluate(f"document.querySelectorAll('.finding button')[{number - 1}].click()")
    tab.view = finding["start"] - length, finding["end"] + length
    assert tab.texts("output")[0].startswith(local(tab.view[0]))
    start = finding["start"] + 5 * 60
    text = tab.hover(ipc, start + 30)
    assert text.startswith(local(start)) and finding["title"] in text
    assert hovered_ipc(text) == pytest.approx(logged_ipc(days, start, "total.", ""), rel=0.006)
    text = tab.hover(chart("cpus", "ipc"), start + 30, TOP + 2 * 16 + 8)
    assert text.startswith("cpu2\n")
    assert hovered_ipc(text) == pytest.approx(logged_ipc(days, start, "", "cpu2"), rel=0.006)

    tab.mouse("Pressed", ipc, start + 30)
    tab.mouse("Released", ipc, start + 630)
    assert re.match(f"{local(start + 30)} to .*{local(start + 630)[-5:]} CET", *tab.texts("output"))
    tab.browser.evaluate("document.querySelector('nav button').click()")
    assert tab.texts("output") == whole


def test_one_odd_sample_in_a_week_stands_out_at_any_time_of_day(browser, vm):
    """Seventeen samples make a column, as for 192 CPUs, and each pixel has several columns."""
    browser.open(vm.path)
    seeded = random.Random(1)
    for _ in range(30):
        values = [50 + 20 * math.sin(2 * math.pi * i / 1440) + seeded.uniform(-2, 2)
                  for i in range(17 * 600)]
        odd, shift = seeded.randrange(100, 10000), seeded.choice([-25, 25])
        values[odd] += shift
        columns = [values[i:i + 17] for i in range(0, len(values), 17)]
        levels = browser.evaluate(f"""[...Object.assign(new Series("", []), {{
            low: {[min(column) for column in columns]}, high: {[max(column) for column in columns]}
        }}).levels(new Timeline({{edges: {list(range(601))}, samples: {[17] * 600}, rows: []}}, 0)
            .columns({{start: 0, end: 0.6}}, 300))]""")
        assert levels[odd // 34] == pytest.approx(values[odd], abs=9)


def test_a_process_has_no_value_while_it_is_not_among_the_busiest(show, days):
    tab = show(days)
    incident, _ = days.incident("socket")
    place = [name.split()[0] for name in tab.texts("#processes h3")].index("etl") + 1
    canvas = f"#processes .row:nth-of-type({place}) [data-key=busy] canvas"
    assert LINE in tab.pixels(canvas, middle(incident))
    assert LINE not in tab.pixels(canvas, incident["start"] - 3 * 3600)
    assert "CPU time\tno value" in tab.hover(canvas, incident["start"] - 3 * 3600)


def test_the_policy_lets_nothing_be_fetched(browser, vm):
    browser.open(vm.path)
    assert browser.evaluate("""new Promise((resolve) => {
        addEventListener("securitypolicyviolation", (event) => resolve(event.effectiveDirective));
        fetch("data:,").then(() => resolve("fetched"), () => {});
    })""") == "connect-src"


def test_times_follow_summer_time(show, vm, tmp_path):
    change = time.gmtime(middle(vm.report) + UTC_OFFSET)
    zone = f"WIN-1SUM,{change.tm_yday - 1}/{change.tm_hour},364"
    tab = show(page_of(vm.archive, tmp_path / "page.html", zone=f"-Z{zone}"))
    assert re.fullmatch(f"{local(tab.view[0])} WIN to .*{local(tab.view[1] + 3600)[-5:]} SUM",
                        *tab.texts("output"))


def test_a_host_with_no_pmu_has_no_chart_of_what_it_lacks(show, vm):
    tab = show(vm, 390)
    keys = set(tab.each("[data-key]", "it.dataset.key"))
    assert "busy" in keys and not keys & {"ipc", "topdown", "cycles", "memory", "power"}
    assert tab.texts("#not-measured li") == vm.report["not_measured"] != []
    assert LINE in tab.pixels(chart("cgroups", "busy"), middle(vm.incident("hog")[0]))


def test_a_period_with_no_findings_says_so(show, days, tmp_path):
    tab = show(page_of(days.archive, tmp_path / "page.html", "-S", "+5hour", "-T", "+2hour"))
    assert tab.texts("header p") == [" ".join(tab.page.report["text"])]
    assert not tab.texts(".finding")
    assert LINE in tab.pixels(chart("machine", "ipc"), middle(tab.page.report))


@pytest.mark.parametrize("width", [1280, 390])
def test_two_hosts_are_drawn_side_by_side(show, days, vm, tmp_path, width):
    tab = show(page_of(days.archive, tmp_path / "page.html", "-T", "+6hour",
                       "--baseline", vm.archive), width)
    assert tab.texts("#machine > .panes p") == ["baseline: guest", "compared: db1"]
    assert tab.texts(".finding h3") == [each["title"] for each in tab.page.report["findings"]]
    for key, has_line in {"busy": [True, True], "ipc": [False, True]}.items():
        panes = [f"#machine [data-key={key}] .pane:nth-child({n}) canvas" for n in (1, 2)]
        assert [LINE in tab.pixels(pane, middle(tab.page.report)) for pane in panes] == has_line


def test_names_stay_text(show, tmp_path, monkeypatch):
    name = b"</script><!--<script><img src=x onerror=alert(1)>\"'&lt;@SCRIPT@\xe2\x80\xae\xff"
    placeholder = "x" * len(name)
    monkeypatch.setattr("incidents.scenario.SERVICES", [f"{placeholder}{n}" for n in range(8)])
    truth = generate(tmp_path / "archive", GUEST, is_lean=True)
    for file in (tmp_path / "archive").iterdir():
        file.write_bytes(file.read_bytes().replace(b"guest", b"<b>\"\xff")
                         .replace(placeholder.encode(), name))
    tab = show(page_of(tmp_path / "archive", tmp_path / "page.html", truth=truth), 390)
    shown = "</script><!--<script><img src=x onerror=alert(1)>\"'&lt;@SCRIPT@<U+202E>?"
    assert tab.texts("h1") == ['<b>"?']
    [_, number] = tab.page.incident("hog")
    assert any(f"/system.slice/{shown}" in text and f"grew in finding {number}" in text
               for text in tab.texts("#cgroups .row"))
    assert "<img src=x" in tab.texts(".finding .body")[number - 1]
    assert "alert(1)" in tab.hover("#cgroups .row:last-child canvas", middle(tab.page.report))
    assert "\u202e" not in tab.texts("main")[0] + tab.texts("#tooltip")[0]
    assert tab.each("script, img", "it.tagName") == ["SCRIPT", "SCRIPT"]
    tab.page.path.read_bytes().decode()


def test_a_failed_write_is_reported_and_leaves_the_old_page(vm, tmp_path):
    page = tmp_path / "page.html"
    page.write_text("old")
    done = report(vm.archive, "--html", page, check=False,
                  preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)))
    assert done.returncode == 1 and f"cannot write {page}: File too large" in done.stderr
    assert page.read_text() == "old" and list(tmp_path.iterdir()) == [page]
    for path, reason in {tmp_path: "Is a directory", tmp_path / "no/page": "No such file"}.items():
        done = report(vm.archive, "--html", path, check=False)
        assert done.returncode == 1 and f"cannot write {path}: {reason}" in done.stderr


def test_a_page_keeps_its_mode_and_a_link_or_pipe_is_written_through(vm, tmp_path):
    page, link, pipe = tmp_path / "page.html", tmp_path / "link.html", tmp_path / "pipe.html"
    page.touch(0o600)
    link.symlink_to(page)
    pipe.symlink_to("/proc/self/fd/2")
    report(vm.archive, "-z", "--html", link)
    assert link.is_symlink() and page.read_text() == vm.path.read_text()
    assert [each.stat().st_mode & 0o777 for each in (page, vm.path)] == [0o600, 0o644]
    assert report(vm.archive, "-z", "--html", pipe).stderr == vm.path.read_text()
