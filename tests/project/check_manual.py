"""Runs every flopcast command in the manual's sh blocks, and follows its relative links."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path.cwd()
PROGRAM = Path(sys.argv[1]).resolve()


def commands(text):
    for block in re.findall(r"^```sh\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        for line in block.replace("\\\n", " ").splitlines():
            if line.startswith("flopcast "):
                yield line


def broken_links(page, text):
    for link in re.findall(r"\]\((?!https?:|#)([^)#\s]+)", text):
        if not (page.parent / link).exists():
            yield f"{page}: broken link to {link}"


def failed_examples(page, text):
    """Each page runs in a folder of its own, so that what it writes stays out of the project."""
    path = f"{PROGRAM.parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "HF_HUB_OFFLINE": "1"}
    with tempfile.TemporaryDirectory() as folder:
        for name in ("examples", "data", "tests"):
            Path(folder, name).symlink_to(ROOT / name)
        for command in commands(text):
            print(command, flush=True)
            done = subprocess.run(
                command, shell=True, cwd=folder, env=environment, capture_output=True, text=True
            )
            if done.returncode != 0:
                yield f"{page}: `{command}` ended with {done.returncode}: {done.stderr.strip()}"


faults = []
for page in [*Path().glob("*.md"), *Path("docs").glob("*.md"), *Path("data").rglob("*.md")]:
    text = page.read_text()
    faults += [*broken_links(page, text), *failed_examples(page, text)]
sys.exit("\n".join(faults) or None)
