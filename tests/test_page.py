"""The HTML report and the SVG graph, in Chromium."""
import os
import shutil
from pathlib import Path

import pytest
from generator import CONTEXT_USER, Event, Recording
from support import addresses, compile_program, need, run, sear

webdriver = pytest.importorskip("selenium.webdriver", reason="python3-selenium is not installed")
Keys = webdriver.Keys
HOSTILE = "</script><b>"


@pytest.fixture(scope="module")
def chromium():
    need("chromium", "chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in (
        "headless",
        "disable-gpu",
        "disable-background-networking",
        "window-size=1300,1000",
    ):
        options.add_argument(f"--{flag}")
    if not os.geteuid():
        options.add_argument("--no-sandbox")
    service = webdriver.chrome.service.Service(shutil.which("chromedriver"))
    with webdriver.Chrome(service=service, options=options) as driver:
        yield driver


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, path, place=""):
        self.driver.get("about:blank")
        self.driver.get(Path(path).resolve().as_uri() + place)
        return self

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.innerText)"
        return [" ".join(text.split()) for text in self.driver.execute_script(script, selector)]

    def click(self, selector, text):
        next(each for each in self.all(selector) if text in each.text).click()

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def table(self):
        return self.texts("#functions tr[tabindex]")


@pytest.fixture
def page(chromium):
    yield Page(chromium)
    assert chromium.get_log("browser") == []


def write(path, program, leaf_samples=20):
    """First main calls hot (60), which recurses into leaf; then a helper runs passes_on (20)."""
    at = addresses(program)
    recording = Recording(Event(fields="IP TID TIME PERIOD CALLCHAIN")).load(program)
    recording.fork(1, 1, tid=2)
    recording.comm(1, "<i>helper", tid=2)
    stacks = [["hot", "main"]] * 60 + [["leaf", "hot", "hot", "main"]] * leaf_samples
    for time, names in enumerate(stacks + [[HOSTILE]] * 20):
        chain = [CONTEXT_USER, *(at[name] + 1 for name in names)]
        recording.sample(
            chain[1],
            10**6 * (time + 1),
            tid=1 + (names == [HOSTILE]),
            period=10**6,
            chain=chain,
        )
    recording.add_with_id(2, recording.words([100, 25]))
    return recording.write(path)


@pytest.fixture
def program():
    program = compile_program("loop.c", "-no-pie")
    run("objcopy", "--redefine-sym", f"passes_on={HOSTILE}", program)
    sear("export", "-i", write("perf.data", program), "-o", "report.html")
    return program


def test_table_neighbours_code_and_notes(program, page):
    assert page.open("report.html").table() == [
        "60.00% 80.00% hot loop",
        "20.00% 20.00% leaf loop",
        f"20.00% 20.00% {HOSTILE} loop",
        "0.00% 80.00% main loop",
    ]
    assert not page.all("b, i") and HOSTILE in page.texts(".frame")
    assert "25 samples (20.00%) were lost" in page.texts("#notes")[0]
    assert page.texts(".callers tr") == ["80.00% main", "20.00% hot"]
    assert page.texts(".callees tr") == ["20.00% hot", "20.00% leaf"]
    assert "28 sum += squared(i);" in page.texts(".code .source")
    assert page.texts(".code .hot")[0].startswith("100.00%")
    page.click(".callees tr", "leaf")
    assert page.texts("#details h2") == ["leaf"]
    page.click("th button", "Function")
    page.click("th button", "Function")
    assert page.table()[0].endswith("main loop")

    sear("export", "-o", "bare.html", "--no-source")
    assert "squared" not in Path("bare.html").read_text() and not page.open("bare.html").all(
        ".code"
    )


def test_flame_graph_and_url(program, page):
    page.open("report.html").click(".frame", "leaf")
    assert page.texts(".frame") == ["all", "main", "hot", "hot", "leaf"]
    page.press("/", "HOT", Keys.ENTER, "d")
    address, theme = page.driver.current_url, page.all("html")[0].get_attribute("data-theme")
    page.open("report.html", address[address.index("#") :])
    assert page.texts(".frame.match") == ["hot", "hot"] and len(page.table()) == 1
    assert page.texts("#legend") == ["80.00% of the total matches"] and f"theme={theme}" in address
    page.press(Keys.ESCAPE, "i")
    assert page.texts(".frame") == ["all", "hot", "main", "leaf", "hot", "hot", "main", HOSTILE]
    page.press("f", Keys.DOWN, Keys.RIGHT, Keys.ENTER)
    assert page.texts("#status") == ["20.00%, 20.0 ms leaf [loop]"] and HOSTILE not in page.texts(
        ".frame"
    )
    page.driver.back()
    assert HOSTILE in page.texts(".frame")
    assert len(page.open("report.html", "#zoom=9.x&time=7.2&fn=99&threads=5").table()) == 4


def test_the_timeline_filters_the_rest(program, page):
    page.open("report.html").click(".thread button", "<i>helper 2")
    assert page.table() == [f"100.00% 100.00% {HOSTILE} loop"]
    page.click("button", "Show all")
    track = page.all(".track")[0]
    drag = webdriver.ActionChains(page.driver).move_to_element(track).click_and_hold()
    drag.move_by_offset(-track.size["width"] // 3, 0).release().perform()
    assert page.texts(".frame") == ["all", "main", "hot"] and "time=" in page.driver.current_url
    page.press("t", *[Keys.RIGHT] * 20)
    assert HOSTILE in page.texts(".frame") and "leaf" in page.texts(".frame")


def test_a_differential_graph(program, page):
    sear("diff", "-O", "diff.html", "perf.data", write("new.data", program, leaf_samples=50))
    assert page.open("diff.html").table()[0] == "+150.0% 20.0 ms 50.0 ms leaf loop"
    colours = {
        each.text: each.value_of_css_property("background-color") for each in page.all(".frame")
    }
    red, _, blue, _ = (float(part) for part in colours["leaf"][5:-1].split(","))
    assert red > blue + 30 and len(set(colours[HOSTILE][5:-1].split(", ")[:3])) == 1


def test_the_svg_zooms(program, page):
    sear("export", "-o", "graph.svg")
    page.open("graph.svg").click("g", "leaf")
    shown = [each for each in page.all("g") if each.is_displayed()]
    assert [each.text.split()[-1] for each in shown] == ["all", "main", "hot", "hot", "leaf"]
    assert {round(each.size["width"]) for each in shown} == {1180}
