"""The HTML report and the SVG graph, in Chromium and Firefox."""
import contextlib
import os
import re
import shutil
from pathlib import Path

import pytest
from generator import BLOCKED, CONTEXT_USER, PREEMPTED, Event, Recording
from marked_calls import write_calls
from named_stacks import MS, Stacks, program_with
from runtimes import fetch
from support import addresses, compile_program, instructions, need, need_watchpoints, run, sear
from support import wait_until

webdriver = pytest.importorskip("selenium.webdriver", reason="python3-selenium is not installed")
Keys = webdriver.Keys
WebDriverException = pytest.importorskip("selenium.common.exceptions").WebDriverException
EACH = "[...document.querySelectorAll(arguments[0])]"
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


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    programs, home = fetch("firefox") / "bin", tmp_path_factory.mktemp("firefox")
    options = webdriver.FirefoxOptions()
    options.binary_location = str(programs / "FirefoxApp" / "firefox")
    for flag in ("-headless", "-width=1300", "-height=1000"):
        options.add_argument(flag)
    service = webdriver.firefox.service.Service(
        str(programs / "geckodriver"), log_path=os.devnull, env={**os.environ, "HOME": str(home)}
    )
    with webdriver.Firefox(service=service, options=options) as driver:
        yield driver


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, path, place=""):
        self.driver.get("about:blank")
        self.driver.get(Path(path).resolve().as_uri() + place)
        return self

    def open_at_width(self, path, width, place=""):
        """No window is as narrow as a phone, but a frame can be."""
        Path("frame.html").write_text(
            f'<iframe src="{path}{place}" width={width} height=600 style="border: 0">'
        )
        self.open("frame.html").driver.switch_to.frame(0)
        return self

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def texts(self, selector):
        script = f"return {EACH}.map((e) => e.innerText ?? e.textContent)"
        return [" ".join(text.split()) for text in self.driver.execute_script(script, selector)]

    def loads_frames(self, labels):
        """Between two documents, a script gives an error or nothing."""

        def has_them():
            with contextlib.suppress(TypeError, WebDriverException):
                return self.texts(".frame") == labels

        wait_until(has_them)

    def click(self, selector, text):
        next(each for each in self.all(selector) if text in each.text).click()

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def colours(self):
        """Red, green and blue of each frame, by its label."""
        found = {
            each.text: each.value_of_css_property("background-color") for each in self.all(".frame")
        }
        return {
            text: [int(n) for n in re.findall(r"\d+", colour)[:3]] for text, colour in found.items()
        }

    def table(self):
        return self.texts("#functions tr[tabindex]")


@pytest.fixture(params=["chromium", "firefox"])
def page(request):
    driver = request.getfixturevalue(request.param)
    yield Page(driver)
    assert request.param == "firefox" or driver.get_log("browser") == []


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
    page.click(".callees td", "leaf")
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
    assert page.open("diff.html").table()[0] == "+30.0 ms +150.0% 20.0 ms 50.0 ms leaf"
    red, _, blue = page.colours()["leaf"]
    assert red > blue + 30 and len(set(page.colours()[HOSTILE])) == 1
    assert "same call path" in page.texts("#colours")[0]
    page.click(".thread .choose", "<i>helper")
    assert page.table() == [f"+0.0% 20.0 ms 20.0 ms {HOSTILE}"]
    page.open("diff.html", "#time=500.512")
    assert "base has no samples" in page.texts("#one-sided")[0] and "new" not in page.table()[0]


def test_a_shared_function_has_the_colour_of_each_path(page):
    program = program_with("main polls connects nap".split())
    for name, polls, connects in [("old", 200, 100), ("new", 100, 400)]:
        Stacks(program).add("main polls nap", polls).add("main connects nap", connects).write(name)
    sear("diff", "-O", "diff.html", "old", "new")
    red, _, blue = page.open("diff.html").colours()["nap"]  # the last, under polls
    assert blue > red + 30


def test_a_function_that_has_moved_keeps_its_own_change(page):
    names = "main old_caller new_caller hash".split()
    old = Stacks(program_with(names, "one")).add("main old_caller hash", 100).write("old")
    new = Stacks(program_with(names, "two")).add("main new_caller hash", 59).write("new")
    sear("diff", "-O", "diff.html", old, new)
    red, _, blue = page.open("diff.html").colours()["hash"]
    assert blue > red + 30
    page.click(".thread .choose", "one → two")
    assert page.table()[0] == "-41.0 ms -41.0% 100.0 ms 59.0 ms hash"


@pytest.fixture
def waits():
    stacks = Stacks(program_with("main works sleeps".split()), "wall-clock").add("main works", 20)
    stacks.add("main works", 1, 5 * MS, state=PREEMPTED).add(
        "main sleeps", 1, 75 * MS, state=BLOCKED
    )
    for name in ("waits.html", "waits.svg"):
        sear("export", "-i", stacks.write("waits.data"), "-o", name)


def test_states_have_colours_and_totals(waits, page):
    running, blocked, ready = page.open("waits.html").texts("#states button")
    assert running == "Running: 20.0 ms, 20.00%" and blocked.endswith("lock): 75.0 ms, 75.00%")
    assert ready == "Ready, but waiting for a CPU: 5.0 ms, 5.00%" and len(page.all(".thread")) == 1
    asleep = page.colours()["sleeps"]
    page.click("#states button", "Running")
    assert page.texts(".frame") == ["all", "main", "works"] and page.colours()["works"] != asleep
    assert "lock) 75.0 ms, 75.00%" in " ".join(page.open("waits.svg").texts("#heading text"))
    assert len({each.get_attribute("fill") for each in page.all("g rect")}) == 3


def test_processes_are_chosen_by_name(page):
    stacks = Stacks(program_with(["main", "list"])).add("main", 500)
    for pid in range(2, 377):
        stacks.thread(pid, "ls", pid).add("list", pid=pid, tid=pid)
    sear("export", "-i", stacks.write(), "-o", "report.html")
    assert page.open("report.html").texts(".thread .choose") == ["program 1", "ls · 375 processes"]
    page.click(".thread .choose", "ls")
    assert page.texts("#summary")[0].startswith("375 samples") and len(page.table()) == 1
    page.click("button", "Show all")
    page.all(".thread .fold")[1].click()
    assert page.texts(".thread .choose")[-1] == "275 lighter ones"
    page.click(".thread .choose", "ls 7")
    assert page.texts("#summary")[0].startswith("1 samples")


def test_search_history_and_a_lost_zoom(program, page):
    page.open("report.html").click("#functions td", "main")
    page.press("/", "hot ")
    assert page.texts("#details h2") == ["hot"] and len(page.all(".frame.match")) == 2
    page.press(Keys.ENTER)
    assert page.texts("#status")[0].startswith("80.00%")
    page.press("n", "d")
    assert page.texts("#status")[0].startswith("20.00%")
    theme = page.all("html")[0].get_attribute("data-theme")
    page.driver.back()
    assert page.texts("#details h2") == ["main"] and not page.all(".frame.match")
    assert page.all("html")[0].get_attribute("data-theme") == theme
    page.click(".frame", "leaf")
    page.press("t", Keys.RIGHT)
    assert "leaf, which has no samples in this selection" in page.texts("#flame-note")[0]


def test_lines_of_source_have_their_own_shares(loop, page):
    """The hottest instruction is not in the hottest line."""
    code = [address for address, _ in instructions(loop, "hot")]
    places = run("addr2line", "-se", loop, *map(hex, code)).out.splitlines()
    squared = [address for address, place in zip(code, places) if place.split()[0] == "loop.c:10"]
    test = next(address for address, place in zip(code, places) if place.split()[0] == "loop.c:29")
    recording = Recording(Event(fields="IP TID TIME PERIOD CALLCHAIN")).load(loop)
    for time, address in enumerate(squared[:3] * 20 + [test] * 40):
        recording.sample(address, time + 1, chain=[CONTEXT_USER, address])
    sear("export", "--inline", "-i", recording.write(), "-o", "report.html")
    assert page.open("report.html").texts(".places tr") == [
        "60.00% loop.c:10 return x * x % 7;",
        "40.00% loop.c:29 if (sum & 1)",
    ]
    assert "60.00% 10 return x * x % 7;" in page.texts(".code tr")
    page.press("/", "squared (inlined)")
    assert page.table() == ["60.00% 60.00% squared (inlined) loop"]


def test_one_key_shows_it_raw(page):
    stacks = Stacks(program_with("_start main f.isra.0".split())).add("_start main f.isra.0")
    sear("export", "-i", stacks.write(), "-o", "report.html")
    assert page.open("report.html").texts(".frame") == ["all", "main", "f"]
    page.press("r")
    page.loads_frames(["all", "_start", "main", "f.isra.0"])
    page.driver.back()
    page.loads_frames(["all", "main", "f"])


FAULTS_OF_LAYOUT = """
    const cut = [...document.querySelectorAll("td.name, td.number, .code td")].filter(
      (each) => each.scrollWidth > each.clientWidth + 1);
    const root = document.documentElement;
    if (root.scrollWidth > root.clientWidth) cut.push(root);
    return cut.map((each) => each.textContent.slice(0, 100));
"""


@pytest.mark.parametrize("width", [390, 1024, 1280])
def test_nothing_is_cut_at_any_width(width, page):
    name = "a_function_with_a_name_that_is_far_longer_than_a_column_on_a_phone"
    program = program_with(["main", name])
    files = [Stacks(program).add(f"main {name}", n).write(f"{n}.data") for n in (100, 400)]
    sear("diff", "-O", "diff.html", *files)
    sear("export", "-i", files[0], "-o", "graph.svg")
    assert name in page.open_at_width("diff.html", width).table()[0]
    assert page.run(FAULTS_OF_LAYOUT) == []
    page.press("f", Keys.DOWN, Keys.DOWN)
    assert page.run("return document.getElementById('status').getBoundingClientRect().bottom") < 601
    page.open_at_width("graph.svg", width)
    right = f"return Math.max(...{EACH}.map((e) => e.getBoundingClientRect().right))"
    assert page.run(right, "text") <= width and width - 30 <= page.run(right, "g rect") <= width


def luminance(colour):
    parts = [int(number) / 255 for number in re.findall(r"\d+", colour)[:3]]
    red, green, blue = (n / 12.92 if n < 0.04045 else ((n + 0.055) / 1.055) ** 2.4 for n in parts)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05


COLOURS_OF_TEXT = """
    return [...document.querySelectorAll(".frame, .hint, td, button:enabled")].map((each) => {
      let below = each;
      while (getComputedStyle(below).backgroundColor === "rgba(0, 0, 0, 0)")
        below = below.parentElement;
      return [getComputedStyle(each).color, getComputedStyle(below).backgroundColor];
    });
"""


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_labels_have_contrast(program, waits, page, theme):
    sear("diff", "-O", "diff.html", "perf.data", write("new.data", program, leaf_samples=200))
    for path, place in [("report", "zoom=0.1&search=leaf"), ("waits", ""), ("diff", "")]:
        for colours in page.open(f"{path}.html", f"#theme={theme}&{place}").run(COLOURS_OF_TEXT):
            assert max(map(luminance, colours)) / min(map(luminance, colours)) >= 4.5, colours


def test_the_svg_zooms_and_searches(program, page):
    sear("export", "-o", "graph.svg")
    root = page.open("graph.svg").all("g text")[0]
    assert root.text == "all" and root.location["y"] < 200
    page.all("g rect")[page.texts("g text").index("leaf")].click()
    assert page.texts("g text") == ["all", "main", "hot", "hot", "leaf"]
    assert len({each.size["width"] for each in page.all("g rect")}) == 1
    page.all("#unzoom")[0].click()
    assert HOSTILE in page.texts("g text")
    page.run("window.prompt = () => 'HOT '")
    page.all("#search")[0].click()
    assert '"HOT" has 80.00% of the total' in " ".join(page.texts("#heading text"))


def test_a_large_svg_draws_only_what_can_be_seen(page):
    names = [f"f{number}" for number in range(150)]
    stacks = Stacks(program_with(names))
    for outer in names:
        for inner in names:
            stacks.add([outer, inner])
    sear("export", "-i", stacks.write(), "-o", "graph.svg")
    assert Path("graph.svg").read_text().count("<g>") == len(page.open("graph.svg").all("g")) == 151
    page.all("g rect")[1].click()
    assert len(page.all("g")) == 152


def test_the_heap_over_time(page):
    need_watchpoints()
    sear("record", "--alloc=1", "-o", "perf.data", compile_program("allocators.c"), "peak")
    sear("export", "-o", "heap.html")
    assert page.open("heap.html").texts("#heap") == ["heap, up to 50.0 MB"]
    assert "150.0 MB" in page.texts("#summary")[0]


def test_a_click_selects_a_call(page):
    write_calls(compile_program("requests.cpp", "-no-pie", compiler="g++"))
    sear("export", "-o", "calls.html")
    calls = page.open("calls.html").all("#calls .call")
    assert len(calls) == 10 and calls[0].get_attribute("title") == "41.0 ms, in thread 1"
    calls[0].click()
    assert "1 of 2 threads" in page.texts("#selection")[0]
    assert re.search(r"· 4[01]\.\d ms ·", page.texts("#summary")[0])
