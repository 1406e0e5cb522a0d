#!/usr/bin/env python3
"""Time every feature through the command line, Python and the page, and rewrite docs/speed.md.

Run it on a quiet machine, with a Python that has the package. Needs GNU time.
"""

import argparse
import os
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from datetime import date
from importlib.util import find_spec
from pathlib import Path

from speed import doors, inputs, jobs

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs/speed.md"
PEER_SCRIPT = ROOT / "benchmarks/peers/speed_jobs.py"

Row = list[str]


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def memory(size: int) -> str:
    return f"{size / 2**20:,.0f} MiB"


def times(ratio: float) -> str:
    return f"{ratio:.1f}x" if ratio < 20 else f"{ratio:,.0f}x"


class Bench:
    def __init__(self, given: argparse.Namespace, cleanup: ExitStack) -> None:
        self.given = given
        self.program = given.build / "flopcast"
        self.folder = given.inputs or Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.folder.mkdir(parents=True, exist_ok=True)
        inputs.program(self.folder, 100)  # For `flopcast run`.
        self.port = (
            None if given.terminal_only else cleanup.enter_context(doors.serving_page(self.program))
        )

    def wanted(self, description: str) -> bool:
        return re.search(self.given.only or "", description) is not None

    def cost(self, line: str) -> doors.Cost:
        return doors.process_cost([self.program, *line.split()], FLOPCAST_PYTHON=sys.executable)

    def figures(self, line: str, cost: doors.Cost, other_doors: bool = True) -> Row:
        python = page = None
        if self.port and other_doors:
            python, page = (
                doors.python_time(self.given.build, line),
                doors.page_time(self.port, line),
            )
        return [
            *map(duration, [cost.seconds, cost.cpu_seconds]),
            memory(cost.peak_bytes),
            duration(python),
            duration(page),
        ]

    def usual(self) -> Iterator[Row]:
        yield ["`flopcast ...`", "Command", "CPU", "Memory", "Python", "Page"]
        for job in filter(
            self.wanted, jobs.USUAL + (jobs.WITH_FRAMEWORKS if find_spec("timm") else [])
        ):
            line = job.format(folder=self.folder)
            other_doors = job in jobs.USUAL and not job.startswith("--")
            yield [
                f"`{job.replace('{folder}/', '')}`",
                *self.figures(line, self.cost(line), other_doors),
            ]

    def large(self) -> Iterator[Row]:
        yield [
            "Job",
            "Command",
            "CPU",
            "Memory",
            "Python",
            "Page",
            "Growth of size",
            "of CPU",
            "of memory",
        ]
        for job in jobs.LARGE:
            if self.wanted(f"{job.title} {job.line}"):
                lines = [job.at(size, self.folder) for size in job.sizes]
                part, whole = map(self.cost, lines)
                growth = [
                    job.sizes[1] / job.sizes[0],
                    whole.cpu_seconds / part.cpu_seconds,
                    whole.peak_bytes / part.peak_bytes,
                ]
                yield [
                    job.title.format(size=job.sizes[1]),
                    *self.figures(lines[1], whole),
                    *map(times, growth),
                ]

    def peers(self) -> Iterator[Row]:
        yield [
            "Job",
            "Peer",
            "Its time",
            "Flopcast",
            "Faster by",
            "In CPU time",
            "Its memory",
            "Flopcast's",
        ]
        for contest in jobs.CONTESTS:
            if self.wanted(f"{contest.title} {contest.peer}"):
                file = contest.make(self.folder)
                command = [self.given.peers, PEER_SCRIPT, contest.peer, file]
                # Once untimed, so that the peer is not charged for compiling its modules.
                doors.finish([*command[:-1], "--load-only"], PYTHONDONTWRITEBYTECODE="")
                theirs = doors.process_cost(command)
                ours = [self.cost(line.format(file=file)) for line in contest.lines]
                seconds = sum(cost.seconds for cost in ours)
                yield [
                    contest.title,
                    contest.peer,
                    duration(theirs.seconds),
                    duration(seconds),
                    times(theirs.seconds / seconds),
                    times(theirs.cpu_seconds / sum(cost.cpu_seconds for cost in ours)),
                    memory(theirs.peak_bytes),
                    memory(max(cost.peak_bytes for cost in ours)),
                ]


def table(rows: Iterable[Row]) -> str:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores, load = len(os.sched_getaffinity(0)), os.getloadavg()[0]
    lines = []
    for row in rows:
        lines.append(f"| {' | '.join(row)} |")
        print(lines[-1], flush=True)
        if len(lines) == 1:
            lines.append("| --- " * len(row) + "|")
    machine = f"{cores} cores of {processor[0] if processor else os.uname().machine}"
    return "\n".join(
        [*lines, "", f"{machine}, at a load of {load:.1f} beforehand, {date.today()}.\n"]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=os.path.abspath, default=ROOT / "build")
    parser.add_argument(
        "--peers",
        type=os.path.abspath,
        metavar="PYTHON",
        help="one that has the peers; see docs/speed.md",
    )
    parser.add_argument(
        "--inputs",
        type=os.path.abspath,
        metavar="DIR",
        help="keep the large inputs here, for next time",
    )
    parser.add_argument("--only", metavar="REGEX", help="just the jobs that match; writes no page")
    parser.add_argument("--terminal-only", action="store_true", help="without Python and the page")
    parser.add_argument("--peers-only", action="store_true", help="just the table of peers")
    given = parser.parse_args()
    given.build, given.inputs = Path(given.build), given.inputs and Path(given.inputs)
    os.chdir(ROOT)
    with ExitStack() as cleanup:
        bench = Bench(given, cleanup)
        own = [] if given.peers_only else [bench.usual, bench.large]
        for section in own + ([bench.peers] if given.peers else []):
            text = table(section())
            if not given.only:
                start, end = f"<!-- {section.__name__} -->\n", f"<!-- end of {section.__name__} -->"
                before, _, rest = PAGE.read_text("utf-8").partition(start)
                PAGE.write_text(before + start + text + rest[rest.index(end) :], "utf-8")


if __name__ == "__main__":
    main()
