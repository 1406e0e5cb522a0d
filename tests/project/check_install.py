"""Installs the build, moves it, and there runs the command and links an outside project."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

BUILD = Path(sys.argv[1]).resolve().parent
OUTSIDE_PROJECT = Path("tests/install").resolve()
JOB = ["train", "llama-3.1-8b", "--tokens", "10B", "--chip", "h100,v6e", "--format", "json"]
PROMISED = [
    "share/bash-completion/completions/flopcast",
    "share/zsh/site-functions/_flopcast",
    "share/fish/vendor_completions.d/flopcast.fish",
    "share/flopcast/package/flopcast/bridge.py",
]

if sanitizers := os.environ.get("FLOPCAST_SANITIZE"):
    print(f"Skipped: libraries built with {sanitizers} need its run-time library.")
    sys.exit()

with tempfile.TemporaryDirectory() as folder:

    def run(*command):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, f"{command}:\n{done.stdout}{done.stderr}"
        return done.stdout

    run("cmake", "--install", BUILD, "--prefix", Path(folder, "first"))
    prefix = Path(folder, "first").rename(Path(folder, "moved"))
    for path in PROMISED:
        assert (prefix / path).is_file(), path
    expected = run(BUILD / "flopcast", *JOB)
    assert run(prefix / "bin/flopcast", *JOB) == expected
    run("cmake", "-S", OUTSIDE_PROJECT, "-B", "outside", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "outside")
    assert run("outside/cheapest_plan") == expected
