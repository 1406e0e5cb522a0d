#!/usr/bin/env python3
"""Time `flopcast run` and JAX on pretrained ResNet-18, MiniLM and GPT-2, in fp32 on this CPU.

Both run the same program on the same weights, already compiled and with the inputs in memory. Needs
the `frameworks` extra, and build/flopcast or $FLOPCAST.
"""

import resource
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / "tests/frameworks"), str(ROOT / "python")]

import jax  # noqa: E402
from jax.extend.backend import get_backend  # noqa: E402
from jax.extend.mlir import hlo_to_stablehlo  # noqa: E402
from jaxlib import xla_client  # noqa: E402
from pretrained import MODELS, save  # noqa: E402
from runner import run_files  # noqa: E402

REPEATS = 10


def time_jax(model: Any) -> tuple[float, float]:
    """The best elapsed time of a run, and the mean CPU time."""
    module = xla_client.hlo.hlo_module_from_text(model.program.text)
    backend = get_backend("cpu")
    code = hlo_to_stablehlo(module.as_serialized_hlo_module_proto())
    executable = backend.compile_and_load(code, backend.devices()[:1])
    arrays = [jax.numpy.asarray(x) for x in (model.given, *model.program.weights.values())]
    jax.block_until_ready(executable.execute(arrays))
    times, cpu_start = [], time.process_time()
    for _ in range(REPEATS):
        start = time.perf_counter()
        jax.block_until_ready(executable.execute(arrays))
        times.append(time.perf_counter() - start)
    return min(times), (time.process_time() - cpu_start) / REPEATS


def time_flopcast(model: Any) -> tuple[float, float]:
    def run(repeats: int) -> tuple[float, float]:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        options = ["--chip", "cpu", "--no-compare", "--repeat", str(repeats)]
        best = run_files(*model.options, *options)["formats"][0]["run_s"]
        return best, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    (_, with_loading), (best, total) = run(1), run(1 + REPEATS)
    return best, (total - with_loading) / REPEATS


def main() -> None:
    jax.config.update("jax_enable_x64", True)  # PyTorch's token ids.
    print("| Model | Flopcast | JAX | Ratio | Flopcast, CPU time | JAX, CPU time | Ratio |")
    print("|---|---|---|---|---|---|---|")
    for name in MODELS:
        with tempfile.TemporaryDirectory() as folder:
            model = save(name, folder)
            pairs = zip(time_flopcast(model), time_jax(model))
        cells = [f"{1e3 * a:.0f} ms | {1e3 * b:.0f} ms | {a / b:.2f}" for a, b in pairs]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
