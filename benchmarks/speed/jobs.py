"""The jobs, as command lines. {file} stands for a generated input, and {size} for its size."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import inputs

CHAT = "--input 1000 --output 250 --rate 50 --ttft 1s --tpot 40ms"

USUAL = [
    "--version",
    "chips",
    "prices",
    "models",
    "inspect llama-3.1-70b",
    "kernel matmul 8192x8192x8192",
    "array examples/array/convnet.csv",
    "array examples/array/convnet.csv --values bf16",
    "train llama-3.1-70b --tokens 1T --deadline 30d",
    "train deepseek-v3 --tokens 15T --deadline 60d",
    f"serve llama-3.1-70b {CHAT}",
    f"serve deepseek-v3 {CHAT}",
    "profile examples/programs/transformer.hlo",
    "run {folder}/program-100.hlo --chip v6e --random-inputs --precision bf16 --tolerance 50%",
    "decide examples/decide/startup-fine-tuning.toml",
    "decide examples/decide/foundation-model.toml",
    "predict data/measurements/training.csv",
    "calibrate examples/evidence/training.csv --output {folder}/fit.toml",
    "validate --only training",
]

# They load PyTorch, and are timed only on the command line.
WITH_FRAMEWORKS = ["import resnet50 --batch 256 --train --output {folder}/resnet50.hlo"]


@dataclass(frozen=True)
class Large:
    title: str
    line: str
    sizes: tuple[int, int]  # About a tenth, and the whole.
    make: Callable[[Path, int], Path] | None = None

    def at(self, size: int, folder: Path) -> str:
        return self.line.format(size=size, file=self.make and self.make(folder, size))


LARGE = [
    Large(
        "Train a trillion-parameter expert model on {size:,} chips",
        "train kimi-k2 --tokens 15T --global-batch 65536 --chips {size}",
        (8192, 65_536),
    ),
    Large(
        "Train on a context of {size:,} tokens",
        "train llama-3.1-70b --tokens 100B --seq-len {size} --global-batch 64",
        (131_072, 1_048_576),
    ),
    Large(
        "Serve prompts of {size:,} tokens",
        "serve llama-4-scout --input {size} --output 1000 --rate 1",
        (100_000, 1_000_000),
    ),
    Large(
        "Serve a trace of {size:,} requests",
        "serve llama-3.1-70b --trace {file} --ttft 2s --tpot 50ms",
        (1_000_000, 10_000_000),
        inputs.trace,
    ),
    Large(
        "Profile {size:,} instructions on two chips",
        "profile {file} --chip h100 --chip v6e",
        (100_000, 1_000_000),
        inputs.program,
    ),
    Large(
        "Train with a price list of {size:,} rows",
        "train llama-3.1-70b --tokens 1T --prices {file}",
        (10_000, 100_000),
        inputs.prices,
    ),
    Large("Predict {size:,} matmuls", "predict {file}", (10_000, 100_000), inputs.matmuls),
    Large("Run {size:,} layers on an array", "array {file}", (10_000, 100_000), inputs.topology),
]


@dataclass(frozen=True)
class Contest:
    title: str
    peer: str  # Its name in benchmarks/peers/speed_jobs.py, which gets the same file.
    lines: tuple[str, ...]  # Flopcast's side. Their times are added.
    make: Callable[[Path], Path]


RECOMMEND = f"serve qwen3-32b {CHAT} --chip h200 --engine trtllm"
CONTESTS = [
    Contest(
        "One training layout",
        "llm-analysis",
        ("predict {file}",),
        lambda folder: inputs.training_layouts(folder, 1),
    ),
    Contest(
        "1,000 training layouts",
        "llm-analysis",
        ("predict {file}",),
        lambda folder: inputs.training_layouts(folder, 1000),
    ),
    Contest(
        "One decode step",
        "genz-llm",
        ("predict {file}",),
        lambda folder: inputs.decode_steps(folder, 1),
    ),
    Contest(
        "100 decode steps",
        "genz-llm",
        ("predict {file}",),
        lambda folder: inputs.decode_steps(folder, 100),
    ),
    Contest(
        "Cheapest H200 deployment, with one pool and with two",
        "aiconfigurator",
        (RECOMMEND, f"{RECOMMEND} --disaggregate"),
        lambda folder: folder,
    ),
    Contest(
        "Five convolutions on a 32x32 array",
        "scalesim",
        ("array {file} --config benchmarks/peers/scalesim.cfg",),
        lambda _: Path("examples/array/convnet.csv").resolve(),
    ),
]
