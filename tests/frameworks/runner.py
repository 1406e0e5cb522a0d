"""Runs programs through `flopcast run`, as a user's script would."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

FLOPCAST = os.environ.get("FLOPCAST", Path(__file__).resolve().parents[2] / "build/flopcast")


def run_files(program, *options):
    command = [FLOPCAST, "run", program, *options, "--format", "json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def load(path):
    with np.load(path) as arrays:
        return [arrays[f"arr_{i}"] for i in range(len(arrays))]


def run(text, *arrays, chip="cpu", precision="default", compare=False):
    """The results of HLO or StableHLO text; with `compare`, also the format's report."""
    with tempfile.TemporaryDirectory() as folder:
        program, inputs, outputs = (Path(folder, name) for name in ("p.hlo", "in.npz", "out.npz"))
        program.write_text(text)
        np.savez(inputs, *arrays)
        options = ["--chip", chip, "--precision", precision, "--inputs", inputs]
        options += ["--outputs", outputs, *([] if compare else ["--no-compare"])]
        report = run_files(program, *options)
        return (load(outputs), report["formats"][0]) if compare else load(outputs)
