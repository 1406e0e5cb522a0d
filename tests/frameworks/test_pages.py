"""The report and `flopcast ui`, in Chromium."""

import http.client
import json
import shlex
import shutil
import subprocess
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from browser import answered, chromium, running_ui

ROOT = Path(__file__).parents[2]
CONFIG = ROOT / "data/models/llama-3.1-8b.json"
PROGRAM = ROOT / "examples/programs/transformer.hlo"
PAIR = "--chip h100 --chip v6e"
WITH_ROOFLINE = {"points", "stacked_bars", "roofline"}
REPORTS = {
    "train": (f"train llama-3.1-8b --tokens 100B {PAIR}", WITH_ROOFLINE),
    "serve": (f"serve llama-3.1-8b --input 500 --output 100 --rate 20 {PAIR}", WITH_ROOFLINE),
    "profile": (f"profile {PROGRAM} {PAIR}", WITH_ROOFLINE),
    "program": (f"serve {PROGRAM} --batch 8 --rate 100 {PAIR}", WITH_ROOFLINE),
    "decide": (
        f"decide {ROOT}/examples/decide/startup-fine-tuning.toml",
        {"points", "stacked_bars", "lines"},
    ),
}

CHARTS = """[...document.querySelectorAll('figure[data-chart]')].map((figure) => {
  const canvas = figure.querySelector('canvas');
  const pixels = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data;
  let marked = 0;
  for (let alpha = 3; alpha < pixels.length; alpha += 4) marked += pixels[alpha] > 0;
  return {...JSON.parse(figure.dataset.chart), inked: marked / (canvas.width * canvas.height)};
})"""
OVERFLOW = "document.documentElement.scrollWidth - innerWidth"


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def site(flopcast_command):
    with running_ui(flopcast_command) as address:
        yield address


@pytest.fixture
def page(browser):
    """Any script error, or anything that the page's own policy blocks, fails the test."""
    opened = browser.new_page(reduced_motion="reduce")
    faults = []
    opened.on("pageerror", lambda error: faults.append(error.message))
    opened.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    yield opened
    opened.close()
    assert faults == []


@pytest.fixture
def flopcast(flopcast_command, tmp_path):
    def run(words):
        arguments = [flopcast_command, *shlex.split(words), "--format", "json"]
        return json.loads(subprocess.check_output(arguments, cwd=tmp_path))

    return run


def verdict(page):
    return as_typed(" ".join(page.locator(".verdict p").all_text_contents()))


def as_typed(text):
    return text.replace("\N{MULTIPLICATION SIGN}", "x").replace("`", "")


def drop(page, name, text):
    page.evaluate(
        """([name, text]) => {
          const dataTransfer = new DataTransfer();
          dataTransfer.items.add(new File([text], name));
          document.body.dispatchEvent(new DragEvent('drop', {dataTransfer, bubbles: true}));
        }""",
        [name, text],
    )


@pytest.mark.parametrize("name", REPORTS)
def test_report_stands_alone_and_says_what_the_command_says(name, page, flopcast, tmp_path):
    words, kinds = REPORTS[name]
    result = flopcast(f"{words} --html page.html")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "page.html").as_uri())

    assert len(requests) == 1
    assert verdict(page) == as_typed(result["verdict"])
    assert page.locator("main > :nth-child(2)").get_attribute("class") == "verdict"
    assert page.locator(".source").count() > 2
    for width, scheme in [(1280, "light"), (360, "dark")]:
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        page.wait_for_function(f"() => {OVERFLOW} <= 0")
        charts = page.evaluate(CHARTS)
        assert kinds <= {chart["kind"] for chart in charts}
        assert all(chart["inked"] > 0.005 for chart in charts)
    costs = next(chart for chart in charts if chart["kind"] == "points")
    assert {"tpu", "gpu"} <= {series["group"] for series in costs["series"]}
    assert all("yRange" in series["points"][0] for series in costs["series"])


def test_chart_holds_the_figures_of_the_json(page, flopcast, tmp_path):
    plans = flopcast(f"{REPORTS['train'][0]} --html page.html")["plans"]
    page.goto((tmp_path / "page.html").as_uri())
    drawn = page.evaluate(
        "Chart.getChart(document.querySelector('canvas')).data.datasets.map((set) => set.lead)"
    )
    for plan, point in zip(plans, drawn, strict=True):
        assert point["caption"] == plan["chip"]
        assert point["x"] == pytest.approx(plan["duration_s"] / 86400)
        assert point["yRange"] == pytest.approx([plan["cost_usd_low"], plan["cost_usd_high"]])


def test_odd_names_stay_text_and_the_last_line_remakes_the_page(
    page, flopcast, flopcast_command, tmp_path
):
    name = 'it\'s <u>"mine" & $(touch made) `x`'
    shutil.copy(CONFIG, tmp_path / f"{name}.json")
    flopcast(f"train {shlex.quote(name + '.json')} --tokens 1B --chip h100 --html 'my page.html'")
    written = tmp_path / "my page.html"
    page.goto(written.as_uri())
    assert name in page.locator("h1").inner_text()
    assert page.locator("u").count() == 0

    first = written.read_bytes()
    written.unlink()
    line = page.locator("main > :last-child pre").inner_text()
    subprocess.run(
        flopcast_command + line.removeprefix("flopcast"), shell=True, cwd=tmp_path, check=True
    )
    assert written.read_bytes() == first
    assert not (tmp_path / "made").exists()


def test_report_reads_without_scripts(browser, flopcast, tmp_path):
    result = flopcast(f"{REPORTS['train'][0]} --html page.html")
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto((tmp_path / "page.html").as_uri())
        assert verdict(page) == as_typed(result["verdict"])


def test_slider_changes_the_answer_and_the_address_keeps_it(page, site, flopcast):
    page.goto(f"{site}#view=train&model=llama-3.1-8b&chip=tpu")
    before = verdict(answered(page))
    page.locator("#tokens-slider").focus()
    for _ in range(3):
        page.keyboard.press("ArrowLeft")
    after = verdict(answered(page))
    expected = flopcast("train llama-3.1-8b --tokens 100B --deadline 30d --chip tpu")["verdict"]
    assert before != after == as_typed(expected)

    assert "tokens=100B" in page.url
    page.reload()
    assert verdict(answered(page)) == after
    with page.expect_download() as download:
        page.click("#save")
    assert "Chart.js Contributors" in Path(download.value.path()).read_text()


@pytest.mark.parametrize("view", ["serve", "profile", "decide", "matmul"])
def test_every_view_answers_on_a_phone(view, page, site):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"{site}#view={view}")
    assert verdict(answered(page))
    assert page.evaluate(CHARTS)
    assert page.evaluate(OVERFLOW) <= 0


def test_dropped_files_are_answered_and_travel_in_the_link(page, site, flopcast):
    page.goto(f"{site}#view=train&tokens=1B&chip=h100")
    answered(page)
    drop(page, "<u>mine.json", CONFIG.read_text())
    page.locator("h1", has_text="<u>mine").wait_for()
    page.reload()
    expected = flopcast(f"train {CONFIG} --tokens 1B --deadline 30d --chip h100")["verdict"]
    assert verdict(answered(page)) == as_typed(expected)

    drop(page, "mine.hlo", PROGRAM.read_text())
    page.locator("h1", has_text="Profile of").wait_for()
    assert verdict(page) == as_typed(flopcast(f"profile {PROGRAM} {PAIR}")["verdict"])
    page.go_back()
    page.locator("h1", has_text="<u>mine").wait_for()


def test_bad_input_is_explained_and_leaves_no_stale_answer(page, site):
    page.goto(f"{site}#view=train&model=llama-3.1-8b&chip=h100")
    answered(page)
    page.fill("#tokens", "<u>lots")
    page.keyboard.press("Enter")
    assert "<u>lots" in answered(page).locator("#problem").inner_text()
    assert page.locator(".verdict").count() == 0
    drop(page, "weights.bin", "")
    page.locator("#problem", has_text="weights.bin is not a config").wait_for()


def test_tiles_move_and_end_at_the_kernel_commands_times(page, site, flopcast):
    page.goto(f"{site}#view=matmul&m=512&k=1024&n=4096")
    answered(page)

    def pictures():
        return page.evaluate(
            "[...document.querySelectorAll('#tiles canvas')].map((one) => one.toDataURL())"
        )

    page.locator("#moment").fill("0")
    start = pictures()
    page.locator("#moment").fill("0.4")
    assert all(before != after for before, after in zip(start, pictures(), strict=True))
    page.locator("#moment").fill("1")
    times = [chip["time_us"] for chip in flopcast(f"kernel matmul 512x4096x1024 {PAIR}")["chips"]]
    assert float(page.inner_text("#clock").split()[0]) == pytest.approx(max(times), abs=0.06)
    assert "64 of 64 tiles" in page.inner_text("#tpu-card")  # 1024 x 4096 in tiles of 256 x 256.

    page.click("#play")
    page.wait_for_function("() => document.getElementById('moment').value < 0.5")


def status_of(site, method, headers):
    connection = http.client.HTTPConnection(urlsplit(site).netloc, timeout=30)
    connection.request(method, "/choices" if method == "GET" else "/answer", headers=headers)
    return connection.getresponse().status


@pytest.mark.parametrize(
    ("method", "headers", "status"),
    [
        ("GET", {}, 200),
        ("GET", {"Host": "localhost:9000"}, 200),
        ("GET", {"Host": "example.test"}, 403),
        ("GET", {"Host": "localhost.example.test:80"}, 403),
        ("GET", {"Origin": "null"}, 403),
        ("GET", {"Sec-Fetch-Site": "cross-site"}, 403),
        ("POST", {"Origin": "http://example.test", "Content-Type": "application/json"}, 403),
        ("POST", {"Content-Type": "text/plain"}, 415),
        ("POST", {"Content-Type": "application/json"}, 400),
        ("POST", {"Content-Type": "application/json", "Content-Length": str(1 << 30)}, 413),
        ("POST", {"Content-Type": "application/json", "Transfer-Encoding": "chunked"}, 411),
        (
            "OPTIONS",
            {"Origin": "http://example.test", "Access-Control-Request-Method": "POST"},
            403,
        ),
        ("PUT", {}, 405),
    ],
)
def test_server_refuses_other_hosts_origins_and_sizes(site, method, headers, status):
    assert status_of(site, method, headers) == status


def test_server_listens_on_loopback_alone_and_shares_its_port_with_none(site, flopcast_command):
    port = urlsplit(site).port
    rows = [
        row.split()
        for table in Path("/proc/net").glob("tcp*")
        for row in table.read_text().splitlines()
    ]
    assert [row[1] for row in rows if row[1].endswith(f":{port:04X}") and row[3] == "0A"] == [
        f"0100007F:{port:04X}"
    ]
    second = subprocess.run(
        [flopcast_command, "ui", "--port", str(port)], capture_output=True, text=True, timeout=30
    )
    assert second.returncode == 2
    assert "in use" in second.stderr


def test_another_page_may_link_to_it_but_not_call_it(browser, site, tmp_path):
    (tmp_path / "index.html").write_text(f'<a href="{site}#view=matmul">link</a>')
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as other, browser.new_context() as context:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page = context.new_page()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        assert (
            page.evaluate(
                "(url) => fetch(url).then(() => 'read', () => 'refused')", f"{site}choices"
            )
            == "refused"
        )
        page.click("a")
        assert verdict(answered(page))
        context.close()
        other.shutdown()
