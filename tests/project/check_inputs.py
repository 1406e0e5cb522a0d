"""Limits hold under a memory cap, names stay text, and the thread count changes nothing."""

import csv
import io
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

PROGRAM = Path(sys.argv.pop(1)).resolve()
MEMORY_CAP = 1 << 30
CPU_SECONDS_CAP = 20
MILLION = 1_000_000

# Each reader, with FILE for its file.
READERS = {
    "config": "inspect FILE.json",
    "chip": "chips --chip-file FILE.toml",
    "calibration": "chips --calibration FILE.toml",
    "scenario": "decide FILE.toml",
    "engine": "serve qwen3-8b --input 9 --output 9 --rate 1 --engine FILE.toml",
    "prices": "prices --prices FILE.csv",
    "measurements": "predict FILE.csv",
    "vllm": "validate FILE.json --chip h100 --chips 1",
    "trace": "serve qwen3-8b --trace FILE.csv",
    "topology": "array FILE.csv",
    "array config": "array --gemm 4x4x4 --config FILE.cfg",
    "program": "profile FILE.hlo",
}


def flopcast(*words, **settings):
    return subprocess.run([PROGRAM, *words], capture_output=True, text=True, **settings)


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS_CAP, CPU_SECONDS_CAP))


class WithFiles(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)

    def file(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name


@unittest.skipIf(os.environ.get("FLOPCAST_SANITIZE"), "a sanitizer cannot run under a memory cap")
class Limits(WithFiles):
    def refusal(self, reader, text="", size=None):
        words = READERS[reader].split()
        name = next(word for word in words if word.startswith("FILE"))
        path = self.file(name, text)
        if size:
            os.truncate(path, size)
        done = flopcast(*words, cwd=self.folder, preexec_fn=capped)
        self.assertEqual(done.returncode, 2, f"{reader}: {done.stderr[:300]}")
        self.assertIn(name, done.stderr, reader)
        self.assertLess(len(done.stderr), 1000, reader)
        return done.stderr

    def test_size(self):
        for reader in READERS:
            self.assertIn("larger than the limit", self.refusal(reader, size=3 << 30))

    def test_nesting(self):
        for reader, text in [
            ("config", '{"a":' * MILLION),
            ("vllm", "[" * 15 * MILLION),
            ("trace", '{"a":' + "[" * 15 * MILLION + "}"),
            ("scenario", "a = " + "[" * MILLION),
            ("chip", "a." * MILLION + "a = 1"),
            ("calibration", "[" + "a." * MILLION + "a]"),
            ("program", "HloModule m\nENTRY e {\nx = " + "(" * MILLION),
        ]:
            self.assertRegex(self.refusal(reader, text), "nest|deep")

    def test_cells(self):
        header = "chip,dtype,m,n,k," + ",".join(f"c{i}" for i in range(1900))
        self.assertIn("20 million cells", self.refusal("measurements", header + "\nx" * MILLION))
        self.assertIn("2,000 columns", self.refusal("measurements", header + "\n" + "," * MILLION))

    def test_a_file_of_one_repeated_character(self):
        for reader in READERS:
            for character in 'x\n,"9':
                self.refusal(reader, character * 2 * MILLION)


class Names(WithFiles):
    NAME = "=1+1\x1b[2J\u202e$(id)"

    def stays_text(self, *words):
        shown, table = flopcast(*words), flopcast(*words, "--format", "csv")
        self.assertIn("1+1", shown.stdout, shown.stderr)
        self.assertNotRegex(shown.stdout + shown.stderr + table.stdout, "[\x1b\u202e]")
        for row in csv.reader(io.StringIO(table.stdout)):
            self.assertFalse([cell for cell in row if cell.startswith("=")])
        return shown.stdout

    def test_of_a_provider(self):
        quotes = self.file("q.csv", f"chip,usd_per_chip_hour,provider\nh100,2,{self.NAME}")
        self.stays_text("prices", "h100", "--prices", quotes)

    def test_of_a_row_or_layer(self):
        self.stays_text(
            "predict", self.file("g.csv", f"id,chip,dtype,m,n,k\n{self.NAME},h100,bf16,8,8,8")
        )
        self.stays_text("array", self.file("t.csv", f"Layer,M,N,K\n{self.NAME},8,8,8"))

    def test_of_a_workload(self):
        work = f"name = {json.dumps(self.NAME)}\nmodel = 'llama-3.2-1b'\ntokens = '1B'\n"
        self.stays_text("decide", self.file("s.toml", f"format_version = 1\n[[training]]\n{work}"))

    def test_of_a_model_in_a_launch_command(self):
        config = self.file(f"{self.NAME}.json", Path("data/models/qwen3-8b.json").read_text())
        load = ["--input", "99", "--output", "9", "--rate", "1", "--chip", "h100", "--explain"]
        shown = self.stays_text("serve", config, *load, "--engine", "vllm")
        self.assertRegex(shown, r"vllm serve '=1\+1[^']*\$\(id\)' ")


class KernelOptions(WithFiles):
    def test_a_misspelt_word_is_reported(self):
        rows = "".join(f"h100,bf16,8,8,8,{word}\n" for word in ["Warm", "128x4096", "qaunt-in"])
        done = flopcast("predict", self.file("g.csv", f"chip,dtype,m,n,k,options\n{rows}"))
        self.assertRegex(done.stderr, r"ignore 'qaunt-in' \(line 4\) in the options.*quant-in")


class Threads(unittest.TestCase):
    def test_their_number_changes_no_output(self):
        for job in [
            "train qwen3-30b-a3b --tokens 100B --explain",
            "serve llama-3.1-8b --input 500 --output 100 --lengths wide --rate 20 --tpot 40ms",
            "profile examples/programs/transformer.hlo",
            "decide examples/decide/startup-fine-tuning.toml",
        ]:
            one, many = (
                flopcast(
                    *job.split(), "--format", "json", env={**os.environ, "FLOPCAST_THREADS": n}
                )
                for n in ("1", "5")
            )
            self.assertEqual(one.returncode, 0, one.stderr)
            self.assertEqual((one.stdout, one.stderr), (many.stdout, many.stderr), job)


unittest.main()
