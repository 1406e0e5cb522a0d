"""The command on a terminal: help, mistakes, completion in real shells, progress, Ctrl-C."""

import contextlib
import json
import os
import pty
import re
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

PROGRAM = Path(sys.argv.pop(1)).resolve()
CONTRACTION = "lhs_contracting_dims={1}, rhs_contracting_dims={0}"
os.environ["PATH"] = f"{PROGRAM.parent}{os.pathsep}{os.environ['PATH']}"


def flopcast(*words, **settings):
    return subprocess.run([PROGRAM, *words], capture_output=True, text=True, **settings)


def offered(*words):
    lines = flopcast("completion", "--line", *words).stdout.splitlines()
    return [line.split("\t")[0] for line in lines[1:]]


class Terminal(contextlib.AbstractContextManager):
    def __init__(self, *command, home):
        self.pid, self.keys = pty.fork()
        if self.pid == 0:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            os.execvpe(command[0], command, {**os.environ, "HOME": str(home), "TERM": "xterm"})
        self.screen = b""

    def type(self, text):
        os.write(self.keys, text.encode())

    def expect(self, pattern):
        deadline = time.monotonic() + 60
        while not (found := re.search(pattern.encode(), self.screen)):
            ready = select.select([self.keys], [], [], max(0, deadline - time.monotonic()))[0]
            assert ready, f"no {pattern} in {self.screen}"
            self.screen += os.read(self.keys, 1 << 16)
        self.screen = self.screen[found.end() :]
        return found

    def status(self):
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])

    def __exit__(self, *_):
        os.close(self.keys)  # Hangs up on whatever still runs.


class InFolder(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder, ignore_errors=True)


class Help(unittest.TestCase):
    def test_names_every_command_and_option_within_the_line_width(self):
        overview = flopcast().stdout
        self.assertEqual(overview, flopcast("--help").stdout)
        for command in offered(""):
            self.assertRegex(overview, rf"\n  {command} ")
            text = flopcast(command, "--help").stdout
            self.assertEqual(text, flopcast("help", command).stdout)
            self.assertIn(f"Usage: flopcast {command}", text)
            self.assertLessEqual(max(map(len, text.splitlines())), 110, command)
            for option in set(offered(command, "--")) - {"--help"}:
                self.assertRegex(text, rf"\n  {option} ")

    def test_a_mistake_is_named_with_its_remedy(self):
        for line, message in [
            ("trian", "Did you mean train"),
            ("train gpt2 --tokns 1T", "'--tokns'. Did you mean --tokens"),
            ("train llama-3.1-8b --deadline 30 days", "did not expect 'days'"),
            ("train llama-3.1-8b --tokens", "flopcast train --help"),
            ("chips --format xml", "table, json, csv"),
            ("completion tcsh", "bash, zsh, fish"),
        ]:
            done = flopcast(*line.split())
            self.assertEqual((done.returncode, done.stdout), (2, ""), line)
            self.assertIn(message, done.stderr)

    def test_version(self):
        self.assertRegex(flopcast("--version").stdout, r"^flopcast \d+\.\d+\.\d+\n$")


class Completion(InFolder):
    def test_offers_the_catalogue_and_the_choices_in_the_help(self):
        chips = json.loads(flopcast("chips", "--format", "json").stdout)["chips"]
        self.assertEqual(offered("chips", ""), [chip["chip"] for chip in chips])
        self.assertEqual(offered("train", "--fine-tune", ""), ["full", "lora", "qlora"])
        self.assertEqual(offered("train", "--format", "=", "j"), ["json"])
        self.assertIn("qwen3-32b", offered("train", "--explain", "--tokens", "1T", "qwen"))
        self.assertIn("--tokens", offered("train", "qwen3-32b", ""))

    def presses_tab(self, shell, flags, setup):
        if not shutil.which(shell):
            self.skipTest(f"{shell} is not installed")
        with Terminal(shell, *flags, home=self.folder) as terminal:
            terminal.type(f"{setup}; printf 'rea%s' dy\r")
            terminal.expect("ready")
            for typed, whole in [
                ("tra", "train"),
                ("train qwen3-32", "train qwen3-32b"),
                ("serve x --tt", "serve x --ttft"),
                ("serve x --chip tpu-v6", "serve x --chip tpu-v6e"),
                ("serve x --term=sp", "serve x --term=spot"),
                ("decide examples/decide/pyt", "decide examples/decide/pytorch-team.toml"),
            ]:
                # After Tab, Ctrl-A goes to the line's start, to print it and not to run it.
                terminal.type(f"flopcast {typed}\t\x01printf '<%s>' \r")
                words = terminal.expect(r"<flopcast>((?:<[^>]*>)+)[^<]")[1].decode()
                self.assertEqual(" ".join(words[1:-1].split("><")), whole)

    def test_bash(self):
        self.presses_tab("bash", ["--norc"], 'eval "$(flopcast completion bash)"')

    def test_zsh(self):
        setup = 'bindkey -e; autoload compinit; compinit -u -D; eval "$(flopcast completion zsh)"'
        self.presses_tab("zsh", ["-f"], setup)

    def test_fish(self):
        self.presses_tab("fish", ["--no-config"], "flopcast completion fish | source")


class Stopping(InFolder):
    def test_a_long_job_shows_progress_and_stops_on_ctrl_c(self):
        never_written = self.folder / "trace.csv"
        os.mkfifo(never_written)
        job = [str(PROGRAM), "serve", "llama-3.1-8b", "--trace", str(never_written)]
        with Terminal(*job, home=self.folder) as terminal:
            terminal.expect(r"Working \(\d+ s; Ctrl-C stops\)")
            terminal.type("\x03")
            self.assertEqual(terminal.status(), -signal.SIGINT)

    # A small pipe in the draft's place holds the program in the middle of its write.
    def test_a_signal_during_a_write_leaves_the_old_file_and_no_draft(self):
        (self.folder / "t.json").write_text("old")
        program = self.folder / "chain.hlo"
        steps = "".join(f"x{i + 1} = f32[8,8] dot(x{i}, x0), {CONTRACTION}\n" for i in range(3000))
        program.write_text(f"HloModule m\nENTRY e {{\nx0 = f32[8,8] parameter(0)\n{steps}}}\n")
        script = "mkfifo t.json.$$.part; echo; exec flopcast profile chain.hlo --timeline t.json"
        with subprocess.Popen(["sh", "-c", script], cwd=self.folder, stdout=subprocess.PIPE) as job:
            job.stdout.readline()
            draft = os.open(self.folder / f"t.json.{job.pid}.part", os.O_RDONLY | os.O_NONBLOCK)
            self.addCleanup(os.close, draft)
            started = select.select([draft], [], [], 120)[0]
            job.terminate()
            self.assertEqual((started, job.wait()), ([draft], -signal.SIGTERM))
        self.assertEqual(sorted(f.name for f in self.folder.iterdir()), ["chain.hlo", "t.json"])
        self.assertEqual((self.folder / "t.json").read_text(), "old")

    def test_a_write_that_fails_leaves_nothing(self):
        script = "ulimit -f 1; flopcast decide --init my.toml"
        done = subprocess.run(["sh", "-c", script], cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(done.returncode, 2)
        self.assertIn("cannot write my.toml", done.stderr)
        self.assertEqual(list(self.folder.iterdir()), [])


unittest.main()
