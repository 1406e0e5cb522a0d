"""Times one job through the command line, Python or the page."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPConnection
from pathlib import Path

ENOUGH_SECONDS = 1.0
MOST_RUNS = 30
PAGE_OPERANDS = {"train": "model", "serve": "model", "profile": "program", "decide": "scenario"}

# The catalogue is read once a process, so it is read before the clock starts.
IN_PYTHON = """
import json, sys, time, warnings, flopcast
from speed.doors import best_time
name, operands, options = json.loads(sys.argv[1])
warnings.simplefilter("ignore")
flopcast.chips()
print(best_time(lambda: flopcast.command(name, *operands, **options)))
"""


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def best_time(job: Callable[[], object]) -> float:
    times: list[float] = []
    while sum(times) < ENOUGH_SECONDS and len(times) < MOST_RUNS:
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def finish(command: Sequence[str | Path], **environment: str) -> float:
    """Runs it, and returns the CPU time of it and its children."""
    with tempfile.TemporaryFile() as errors:
        settings = {**os.environ, "HF_HUB_OFFLINE": "1", **environment}
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors, env=settings)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode != 0:
            errors.seek(0)
            sys.exit(f"{' '.join(map(str, command))} failed:\n{errors.read().decode()[-3000:]}")
    return usage.ru_utime + usage.ru_stime


def process_cost(command: Sequence[str | Path], **environment: str) -> Cost:
    """GNU time measures the memory, since a child of this script would be charged with ours."""
    with tempfile.NamedTemporaryFile("r") as report:
        start = time.perf_counter()
        cpu = [finish(["time", "-f", "%M", "-o", report.name, *command], **environment)]
        seconds = time.perf_counter() - start
        peak_bytes = 1024 * int(report.read())
    if seconds < ENOUGH_SECONDS:
        seconds = best_time(lambda: cpu.append(finish(command, **environment)))
    return Cost(seconds, min(cpu), peak_bytes)


def parts(line: str) -> tuple[str, list[str], dict[str, list[str]]]:
    """A command's name, its operands and its options. A flag's value is "yes"."""
    head, *given = line.split(" --")
    options: dict[str, list[str]] = {}
    for name, _, value in (option.partition(" ") for option in given):
        options.setdefault(name, []).append(value or "yes")
    name, *operands = head.split()
    return name, operands, options


def python_time(build: Path, line: str) -> float:
    """With the build's own extension if it has one, and otherwise with the installed package."""
    packages = [extension.parents[1] for extension in build.glob("package/flopcast/_native*.so")]
    path = os.pathsep.join(map(str, [*packages, Path(__file__).parents[1]]))
    command = [sys.executable, "-c", IN_PYTHON, json.dumps(parts(line))]
    return float(subprocess.check_output(command, env={**os.environ, "PYTHONPATH": path}))


@contextmanager
def serving_page(program: Path) -> Iterator[int]:
    """Starts `flopcast ui` on a free port, and gives the port."""
    with subprocess.Popen([program, "ui", "--port", "0"], stdout=subprocess.PIPE, text=True) as ui:
        try:
            assert ui.stdout is not None
            yield int(re.findall(r"127\.0\.0\.1:(\d+)", ui.stdout.readline())[0])
        finally:
            ui.terminate()


def ask(port: int, path: str, body: bytes | None = None) -> bytes:
    connection = HTTPConnection("127.0.0.1", port)
    connection.request("POST" if body else "GET", path, body, {"Content-Type": "application/json"})
    reply = connection.getresponse()
    if reply.status != HTTPStatus.OK:
        sys.exit(f"the page refused {path}: {reply.read().decode()}")
    return reply.read()


def page_time(port: int, line: str) -> float | None:
    """From the form's request to the whole report. None for a job that the page does not take."""
    name, operands, options = parts(line)
    if name not in PAGE_OPERANDS:
        return None
    options[PAGE_OPERANDS[name]] = operands
    paths = {option: Path(values[0]) for option, values in options.items() if "/" in values[0]}
    if (
        sum(path.stat().st_size for path in paths.values())
        > 0.9 * json.loads(ask(port, "/choices"))["sizeLimit"]
    ):
        return None
    options |= {option: [path.name] for option, path in paths.items()}
    files = {path.name: path.read_text() for path in paths.values()}
    body = json.dumps({"command": name, "options": options, "files": files}).encode()
    return best_time(lambda: ask(port, "/answer", body))
