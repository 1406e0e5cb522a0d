"""Times kernels on the TPU, GPU or CPU that JAX or PyTorch sees, for `flopcast calibrate`.

This file needs only one of those two, so it can be copied to a rented machine:

    python measure_device.py FOLDER

Each row is written as soon as it is timed, and a second run adds the rows that are missing. Bring
the folder back, and run `flopcast measure FOLDER --report-only`.
"""

import argparse
import contextlib
import csv
import functools
import importlib
import importlib.util
import itertools
import math
import os
import re
import runpy
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

TABLES = ("gemm", "attention", "convolution", "elementwise", "collectives", "sustained")
DTYPES = {"fp32": ("float32", 4), "bf16": ("bfloat16", 2), "fp16": ("float16", 2)}
STOPPED = "Stopped. The folder keeps its rows, and the same command carries on."
Timer = Callable[[], float]  # Runs one round, and gives the seconds of one call in it.


class Refusal(Exception):
    """Bad input."""


class Case(NamedTuple):
    table: str
    cells: dict[str, Any]
    op: str
    shapes: Sequence[tuple[int, ...]]
    settings: tuple[Any, ...] = ()


def clocked(run: Callable[[], Any], wait: Callable[[Any], Any], calls: int = 1) -> Timer:
    """Rounds are long enough to hide the clock's and the queue's own time."""
    repeats = 1

    def timer() -> float:
        nonlocal repeats
        start = time.perf_counter()
        for _ in range(repeats):
            result = run()
        wait(result)
        each = (time.perf_counter() - start) / repeats
        repeats = min(math.ceil(0.01 / each), 1000)
        return each / calls

    return timer


class Torch:
    def __init__(self, dtype: str | None) -> None:
        self.torch = torch = importlib.import_module("torch")
        self.library = f"torch-{torch.__version__}"
        self.on_cpu = not torch.cuda.is_available()
        self.device = "cpu" if self.on_cpu else "cuda"
        self.name, self.cache, self.chips = "cpu", cpu_cache(3), torch.cuda.device_count()
        self.cores, usual = torch.get_num_threads(), "fp32"
        if not self.on_cpu:
            gpu = torch.cuda.get_device_properties(0)
            self.name, self.cache = gpu.name, gpu.L2_cache_size
            usual = "bf16" if gpu.major >= 8 else "fp16"
        self.dtype, self.most_copies = dtype or usual, 128
        torch.backends.cudnn.benchmark = True
        f = torch.nn.functional
        self.ops: dict[str, Callable[..., Any]] = {
            "gemm": lambda a, b: a @ b.mT,
            "attention": lambda q, k, v, causal: f.scaled_dot_product_attention(
                q, k, v, is_causal=causal, enable_gqa=q.shape[1] != k.shape[1]
            ),
            "convolution": lambda x, w, taps, step, groups: f.conv2d(
                x, w, None, step, taps // 2, 1, groups
            ),
            "max-pool": lambda x, taps, step, _: f.max_pool2d(x, taps, step, taps // 2),
            "copy": torch.clone,
            "add": torch.add,
            "gelu": f.gelu,
            "layernorm": lambda x: f.layer_norm(x, x.shape[1:]),
            "softmax": lambda x: x.softmax(1),
        }

    def random(self, shape: tuple[int, ...], device: Any = None) -> Any:
        dtype = getattr(self.torch, DTYPES[self.dtype][0])
        return self.torch.empty(shape, dtype=dtype, device=device or self.device).uniform_(-1, 1)

    def kernel(self, case: Case, copies: int) -> Timer:
        op, first = self.ops[case.op], [self.random(shape) for shape in case.shapes]
        if case.table == "convolution" and not self.on_cpu:
            first = [x.to(memory_format=self.torch.channels_last) for x in first]
        sets = [first, *([x.clone() for x in first] for _ in range(copies - 1))]
        calls = [functools.partial(op, *operands, *case.settings) for operands in sets]
        if case.cells.get("phase") == "backward":
            results = [op(*(x.requires_grad_() for x in s), *case.settings) for s in sets]
            back = functools.partial(self.torch.autograd.grad, retain_graph=True)
            calls = [functools.partial(back, r, s, r.detach()) for r, s in zip(results, sets)]
        turns = itertools.cycle(calls)
        if self.on_cpu:
            return clocked(lambda: next(turns)(), id)
        return functools.partial(self.between_events, turns)

    def between_events(self, calls: Iterator[Callable[[], Any]], count: int = 20) -> float:
        cuda = self.torch.cuda
        start, end = cuda.Event(enable_timing=True), cuda.Event(enable_timing=True)
        cuda._sleep(10_000_000)  # The host queues every launch meanwhile, so its time is hidden.
        start.record()
        for call in itertools.islice(calls, count):
            call()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3 / count

    def wait(self, _: Any) -> None:
        for device in range(self.chips):
            self.torch.cuda.synchronize(device)

    def collective(self, op: str, elements: int) -> Timer:
        nccl = importlib.import_module("torch.cuda.nccl")
        whole, part = (
            [self.random((size,), f"cuda:{rank}").zero_() for rank in range(self.chips)]
            for size in (elements, elements // self.chips)
        )
        buffers = {
            "all-reduce": [whole],
            "all-gather": [part, whole],
            "reduce-scatter": [whole, part],
        }
        return clocked(lambda: getattr(nccl, op.replace("-", "_"))(*buffers[op]), self.wait)

    def function(self, function: Any, args: Sequence[Any]) -> Timer:
        if isinstance(function, self.torch.nn.Module):
            function = function.to(self.device).eval()
        args = [x.to(self.device) if self.torch.is_tensor(x) else x for x in args]
        return clocked(self.torch.no_grad()(lambda: function(*args)), self.wait)


class Jax:
    def __init__(self, dtype: str | None) -> None:
        self.jax = jax = importlib.import_module("jax")
        self.library, self.devices = f"xla-{jax.__version__}", jax.local_devices()
        self.name, self.on_cpu = self.devices[0].device_kind, self.devices[0].platform == "cpu"
        self.chips = len({str(getattr(device, "coords", device.id)) for device in self.devices})
        self.cache = cpu_cache(3) if self.on_cpu else 128 << 20
        self.cores, self.most_copies = len(os.sched_getaffinity(0)), 8
        self.dtype = dtype or ("fp32" if self.on_cpu else "bf16")
        self.ops: dict[str, Callable[..., Any]] = {
            "gemm": lambda a, b: jax.numpy.matmul(
                a, b.mT, precision="highest" if dtype == "fp32" else None
            ),
            "attention": self.attention,
            "convolution": lambda x, w, _, step, groups: jax.lax.conv_general_dilated(
                x, w, (step, step), "SAME", None, None, ("NHWC", "HWIO", "NHWC"), groups
            ),
            "max-pool": lambda x, taps, step, _: jax.lax.reduce_window(
                x, -math.inf, jax.lax.max, (1, taps, taps, 1), (1, step, step, 1), "SAME"
            ),
            "copy": jax.numpy.negative,  # XLA would drop a true copy.
            "add": jax.numpy.add,
            "gelu": jax.nn.gelu,
            "layernorm": jax.nn.standardize,
            "softmax": jax.nn.softmax,
        }

    def attention(self, q: Any, k: Any, v: Any, causal: bool) -> Any:
        if self.devices[0].platform != "tpu":
            fused = "xla" if self.on_cpu else "cudnn"
            q, k, v = (x.reshape(x.shape[0], x.shape[2], x.shape[1], -1) for x in (q, k, v))
            return self.jax.nn.dot_product_attention(
                q, k, v, is_causal=causal, implementation=fused
            )
        splash = importlib.import_module("jax.experimental.pallas.ops.tpu.splash_attention")
        mask = (splash.CausalMask if causal else splash.FullMask)((q.shape[2], k.shape[2]))
        blocks = splash.BlockSizes(*[min(q.shape[2], 512)] * 8)
        heads = splash.MultiHeadMask([mask] * q.shape[1])
        return self.jax.vmap(splash.make_splash_mha_single_device(heads, block_sizes=blocks))(
            q, k, v
        )

    def random(self, shape: tuple[int, ...]) -> Any:
        numbers = importlib.import_module("numpy").random.default_rng(0).random(shape, "float32")
        return self.jax.device_put(
            (2 * numbers - 1).astype(self.jax.numpy.dtype(DTYPES[self.dtype][0]))
        )

    def kernel(self, case: Case, copies: int) -> Timer:
        jax, shapes = self.jax, case.shapes
        if case.table == "convolution":
            (batch, channels, *sides), *kernels = shapes
            shapes = [(batch, *sides, channels), *(kernel[::-1] for kernel in kernels)]
        first = [self.random(shape) for shape in shapes]
        sets = [first, *([x.copy() for x in first] for _ in range(copies - 1))]
        op: Any = lambda *operands: self.ops[case.op](*operands, *case.settings)  # noqa: E731
        if case.cells.get("phase") == "backward":
            sets = [jax.jit(functools.partial(jax.vjp, op))(*operands) for operands in sets]
            op = lambda result, pull_back: pull_back(result)  # noqa: E731

        @jax.jit
        def in_turn(sets: Any) -> list[Any]:
            """One program holds every call, so that the host's time is spread over them."""
            results = [op(*sets[0])]
            for operands in sets[1:]:
                operands, results[-1] = jax.lax.optimization_barrier((operands, results[-1]))
                results.append(op(*operands))
            return results

        return clocked(lambda: in_turn(sets), jax.block_until_ready, copies)

    def collective(self, op: str, elements: int) -> Timer:
        lax, ranks = self.jax.lax, len(self.devices)
        run = {
            "all-reduce": lax.psum,
            "all-gather": lax.all_gather,
            "reduce-scatter": lax.psum_scatter,
        }
        shape = (1 if op == "all-gather" else ranks, elements // ranks)
        spread = self.jax.pmap(lambda _: self.jax.numpy.ones(shape, DTYPES[self.dtype][0]))
        operand = spread(self.jax.numpy.arange(ranks))
        together = self.jax.pmap(lambda x: run[op](x, "all"), "all")
        wait = self.jax.block_until_ready
        if self.on_cpu:  # Its devices share one pool of threads, which queued collectives deadlock.
            return clocked(lambda: wait(together(operand)), wait)
        return clocked(lambda: together(operand), wait)

    def function(self, function: Any, args: Sequence[Any]) -> Timer:
        call = functools.partial(self.jax.jit(function), *self.jax.device_put(tuple(args)))
        return clocked(call, self.jax.block_until_ready)


def cpu_cache(level: int) -> int:
    folders = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*")
    sizes = [(f / "size").read_text() for f in folders if int((f / "level").read_text()) == level]
    return max((int(size.strip("K\n")) << 10 for size in sizes), default=0)


def matmuls(on_cpu: bool, dtype: str) -> Iterator[Case]:
    """Here and below, a CPU gets the same kinds of work in smaller sizes."""
    wide = 1 if on_cpu else 8
    rows, layers = (1, 16, 64 * wide, 256 * wide, 1024 * wide), [(1, 1), (4, 1), (2, 8), (8, 4)]
    sizes = [(1, m, 256 * wide * n, 256 * wide * k) for m in rows for n, k in layers]
    sizes += [(1, 8, 32, 32), (1, 200, 1000, 300), (16, 256, 256, 64), (16, 256, 64, 256)]
    for b, m, n, k in sizes:
        cells = {"dtype": dtype, "batch": b, "m": m, "n": n, "k": k}
        yield Case("gemm", cells, "gemm", [(b, m, k), (b, n, k)])


def attentions(on_cpu: bool, dtype: str) -> Iterator[Case]:
    lengths, heads = ((128, 512), 8) if on_cpu else ((1024, 4096), 32)
    for phase, length, causal in itertools.product(("prefill", "backward"), lengths, (0, 1)):
        cells = {"dtype": dtype, "phase": phase, "batch": 2, "q_len": length, "kv_len": length}
        cells |= {"heads": heads, "head_dim": 64 << causal, "causal": causal}
        shapes = [(2, heads, length, 64 << causal)] * 3
        yield Case("attention", cells, "attention", shapes, (bool(causal),))


def windows(on_cpu: bool, dtype: str) -> Iterator[Case]:
    batch, stages = 4 if on_cpu else 64, [(64, 48), (32, 96), (16, 192), (8, 384)]
    sizes = [(side, c, c, 3, 1, groups) for side, c in stages for groups in (1, c)]
    sizes += [(side, c * i, c * o, 1, 1, 1) for side, c in stages for i, o in ((1, 3), (3, 1))]
    sizes += [(192, 3, 48, 5, 2, 1), (64, 96, 192, 3, 2, 1), (32, 192, 192, 3, 1, 12)]
    sizes += [(32, 192, 192, 7, 1, 192), (16, 384, 384, 5, 1, 384), (96, 96, 96, 3, 2, 96)]
    for side, channels, filters, taps, stride, groups in sizes + [
        (s, c, 0, 3, 2, 1) for s, c in stages
    ]:
        op = "convolution" if filters else "max-pool"
        cells = {"op": op, "dtype": dtype, "batch": batch, "side": side, "channels": channels}
        cells |= {"filters": filters or "", "window": taps, "stride": stride, "groups": groups}
        shapes = [(batch, channels, side, side), (filters, channels // groups, taps, taps)]
        yield Case("convolution", cells, op, shapes[: 1 + bool(filters)], (taps, stride, groups))


def passes(on_cpu: bool, dtype: str) -> Iterator[Case]:
    ops = ("copy", "add", "gelu", "layernorm", "softmax")
    for op, rows in itertools.product(ops, (4, 256, 2048) if on_cpu else (64, 4096, 65536)):
        size, operands = rows * 1024 * DTYPES[dtype][1], 2 if op == "add" else 1
        cells = {"op": op, "dtype": dtype, "bytes_read": size * operands, "bytes_written": size}
        yield Case("elementwise", cells, op, [(rows, 1024)] * operands)


def steady(timer: Timer, seconds: float) -> float:
    """The median round, after two that compile, tune and warm up."""
    timer(), timer()
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < 5 or time.perf_counter() < end:
        times.append(timer())
    return statistics.median(times)


def sustained(device: Any, timer: Timer, seconds: float) -> dict[str, Any]:
    """Time, power and clock once heat has set in. A figure that nothing reports stays empty."""
    steady(timer, seconds)
    if device.on_cpu:
        meter = Path("/sys/class/powercap/intel-rapl:0/energy_uj")
        if not os.access(meter, os.R_OK):
            return {"time_us": steady(timer, seconds) * 1e6, "watts": "", "clock_mhz": ""}
        before, start = int(meter.read_text()), time.perf_counter()
        each, used = steady(timer, seconds), int(meter.read_text()) - before
        watts = used / 1e6 / (time.perf_counter() - start) if used > 0 else ""
        return {"time_us": each * 1e6, "watts": watts, "clock_mhz": ""}
    gpu = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    query = f"nvidia-smi -i {gpu} -lms 100 --query-gpu=power.draw,clocks.sm --format=csv,nounits"
    with contextlib.ExitStack() as stack:
        watcher = None
        with contextlib.suppress(FileNotFoundError):
            watcher = stack.enter_context(
                subprocess.Popen(query.split(), stdout=subprocess.PIPE, text=True)
            )
            stack.callback(watcher.terminate)
        each, report = steady(timer, seconds), ""
        if watcher:
            watcher.terminate()
            report = watcher.communicate()[0]
    readings = zip(*re.findall(r"([\d.]+), (\d+)", report))
    watts, clock = [statistics.median(map(float, column)) for column in readings] or ("", "")
    return {"time_us": each * 1e6, "watts": watts, "clock_mhz": clock}


def rows_of(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines())) if path.exists() else []


def save(path: Path, rows: Sequence[dict[str, Any]]) -> None:
    draft = path.with_suffix(".draft")
    with draft.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[-1]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(
            {k: f"{v:.6g}" if isinstance(v, float) else v for k, v in r.items()} for r in rows
        )
    draft.replace(path)


Job = tuple[str, dict[str, Any], Callable[[], dict[str, Any]]]  # Table, settings, measurement.


def jobs_for(device: Any, tables: Sequence[str], seconds: float) -> Iterator[Job]:
    width = DTYPES[device.dtype][1]

    def kernel(case: Case) -> dict[str, Any]:
        """Operands take turns until they outgrow the cache; where they cannot, the row says so."""
        copies = math.ceil(2 * device.cache / (sum(map(math.prod, case.shapes)) * width)) or 1
        cold = copies <= device.most_copies
        each = steady(device.kernel(case, copies if cold else device.most_copies // 8), seconds)
        return {"options": "" if cold else "warm", "time_us": each * 1e6}

    def collective(op: str, size: int) -> dict[str, Any]:
        return {
            "options": "",
            "time_us": steady(device.collective(op, size // width), seconds) * 1e6,
        }

    kinds = (matmuls, attentions, windows, passes)
    for case in itertools.chain(*(kind(device.on_cpu, device.dtype) for kind in kinds)):
        if case.table in tables:
            yield case.table, case.cells, functools.partial(kernel, case)
    if "collectives" in tables and device.chips > 1:
        sizes = [device.chips << bits for bits in range(10, 20 if device.on_cpu else 28, 4)]
        for op, size in itertools.product(("all-reduce", "all-gather", "reduce-scatter"), sizes):
            cells = {"chips": device.chips, "topology": "", "op": op, "bytes": size}
            yield "collectives", cells, functools.partial(collective, op, size)
    if "sustained" in tables:
        n, hold = (1024, 10 * seconds) if device.on_cpu else (8192, 100 * seconds)
        case = Case(
            "sustained",
            {"dtype": device.dtype, "batch": 1, "m": n, "n": n, "k": n},
            "gemm",
            [(n, n)] * 2,
        )
        yield case.table, case.cells, lambda: sustained(device, device.kernel(case, 1), hold)


def load_function(name: str) -> tuple[Any, Sequence[Any]]:
    file, _, maker = name.rpartition(":")
    if not Path(file).is_file():
        raise Refusal(f"--function is '{name}'; give FILE.py:NAME of a file that exists")
    sys.path.insert(0, str(Path(file).parent))
    make = runpy.run_path(file).get(maker)
    made = make() if callable(make) else None
    if not (isinstance(made, tuple) and len(made) == 2 and callable(made[0])):
        raise Refusal(f"{file} must define {maker}(), which returns (function, arguments)")
    return made[0], made[1] if isinstance(made[1], tuple | list) else (made[1],)


def open_device(framework: str | None, dtype: str | None) -> Any:
    """By default PyTorch, unless only JAX is installed or sees an accelerator."""
    kinds: dict[str, Any] = {"torch": Torch, "jax": Jax}
    if framework not in (None, *kinds) or dtype not in (None, *DTYPES):
        raise Refusal(f"the framework is torch or jax, and the dtype one of {', '.join(DTYPES)}")
    installed = [k for k in kinds if framework in (None, k) and importlib.util.find_spec(k)]
    if not installed:
        raise Refusal(f"measuring needs {framework or 'PyTorch or JAX'}, which is not installed")
    first = kinds[installed[0]](dtype)
    last = kinds[installed[-1]](dtype) if first.on_cpu else first
    return first if last.on_cpu else last


def chip_name(device: str) -> str:
    model = re.sub("NVIDIA|GeForce|Tesla|AMD|Instinct", "", device).strip().replace(" ", "-")
    return {"cpu": "this-cpu", "TPU-v5": "tpu-v5p"}.get(model, model.lower())


def measure(
    folder: Path,
    device: Any,
    chip: str | None = None,
    only: Sequence[str] = (),
    seconds: float = 0.1,
    functions: dict[str, tuple[Any, Sequence[Any]]] | None = None,
) -> None:
    if unknown := set(only) - {*TABLES, "functions"}:
        raise Refusal(f"there is no table {', '.join(unknown)}; there are {', '.join(TABLES)}")
    chip = chip or chip_name(device.name)
    seen = {"device": device.name + f" x{device.cores}" * device.on_cpu, "library": device.library}
    folder.mkdir(parents=True, exist_ok=True)
    for path in (folder / f"{table}.csv" for table in (*TABLES, "functions")):
        if any(not seen.items() <= row.items() for row in rows_of(path)):
            raise Refusal(f"{path} is from another device or library; measure into a new folder")
        if rows_of(path):
            save(path, [row | {"chip": chip} for row in rows_of(path)])
    if device.on_cpu:
        clock = re.search(r"cpu MHz\s*: (\d+)", Path("/proc/cpuinfo").read_text())
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        facts = {
            "cores": device.cores,
            "clock_mhz": clock[1] if clock else "",
            "memory_bytes": memory,
        }
        save(folder / "cpu.csv", [facts | {"l2_bytes": cpu_cache(2), "l3_bytes": cpu_cache(3)}])

    def timed(function: Any, args: Sequence[Any]) -> dict[str, Any]:
        return {"time_us": steady(device.function(function, args), 10 * seconds) * 1e6}

    jobs = list(jobs_for(device, only or TABLES, seconds))
    for name, given in (functions or {}).items():
        jobs.append(("functions", {"function": name}, functools.partial(timed, *given)))
    for done, (table, cells, run) in enumerate(jobs):
        path, label = (
            folder / f"{table}.csv",
            "-".join([table, *(str(x) for x in cells.values() if x not in ("", table))]),
        )
        if sys.stderr.isatty():
            bar = "#" * (30 * done // len(jobs))
            print(f"\r\033[K[{bar:.<30}] {done}/{len(jobs)} {table}", end="", file=sys.stderr)
        others = [row for row in rows_of(path) if row["id"] != label]
        if (
            len(others) < len(rows_of(path)) and table != "functions"
        ):  # A function may have changed.
            continue
        try:
            save(
                path,
                [
                    *others,
                    {"id": label, "group": "measured", **seen, "chip": chip, **cells, **run()},
                ],
            )
        except (RuntimeError, ValueError) as error:  # Out of memory, or no kernel for this case.
            print(f"\nwarning: {label} was left out: {str(error)[:200]}", file=sys.stderr)
    print("\r\033[K" * sys.stderr.isatty(), end="", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--framework", help="torch or jax")
    parser.add_argument(
        "--chip", help="its name in `flopcast chips`, if the device's own is not known there"
    )
    parser.add_argument("--dtype", help=", ".join(DTYPES))
    parser.add_argument("--only", action="append", default=[], help=", ".join(TABLES))
    parser.add_argument("--seconds", type=float, default=0.1, help="the least time spent on a row")
    parser.add_argument(
        "--function",
        action="append",
        default=[],
        help="FILE.py:NAME; NAME() returns (function, arguments)",
    )
    given = parser.parse_args()
    try:
        device = open_device(given.framework, given.dtype)
        functions = {name.rpartition(":")[2]: load_function(name) for name in given.function}
        measure(given.folder, device, given.chip, given.only, given.seconds, functions)
    except (OSError, Refusal) as error:
        parser.error(str(error))
    except KeyboardInterrupt:
        parser.exit(130, f"\n{STOPPED}\n")


if __name__ == "__main__":
    main()
