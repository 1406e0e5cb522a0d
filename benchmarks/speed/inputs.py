"""Large input files, made from a fixed seed. Each function writes one and returns its path."""

import random
from collections.abc import Iterable
from itertools import accumulate, count, islice, product
from pathlib import Path


def written(path: Path, header: str, lines: Iterable[str], ending: str = "") -> Path:
    if not path.exists():
        draft = path.with_suffix(".part")
        with draft.open("w") as file:
            file.write(f"{header}\n")
            file.writelines(f"{line}\n" for line in lines)
            file.write(ending)
        draft.rename(path)
    return path


def trace(folder: Path, requests: int) -> Path:
    """A chat service at 200 requests a second, with heavy-tailed lengths."""
    draw = random.Random(1)

    def tokens(log_median: float) -> int:
        return min(1 + int(draw.lognormvariate(log_median, 0.9)), 16_000)

    lengths = [f"{tokens(6.5)},{tokens(5)}" for _ in range(100_000)]
    arrivals = accumulate(draw.expovariate(200) for _ in range(requests))
    lines = (f"{time:.4f},{draw.choice(lengths)}" for time in arrivals)
    return written(folder / f"trace-{requests}.csv", "time_s,input_tokens,output_tokens", lines)


def prices(folder: Path, rows: int) -> Path:
    draw = random.Random(1)
    chips = ["H100", "H200", "B200", "A100-80GB", "L4", "MI300X", "v5e", "v5p", "Trillium", "tpu7x"]
    lines = (
        f"{draw.choice(chips)},{draw.uniform(1, 9):.3f},cloud-{draw.randrange(200)},"
        f"region-{draw.randrange(50)},{draw.choice(['on-demand', 'spot', '1-year'])},"
        f"{draw.choice([100, 200, 400, 800])},2026-{draw.randint(1, 12):02}-01"
        for _ in range(rows)
    )
    header = "chip,usd_per_chip_hour,provider,region,term,scaleout_gbps,as_of"
    return written(folder / f"prices-{rows}.csv", header, lines)


def program(folder: Path, instructions: int) -> Path:
    """Unrolled residual blocks of ten instructions, with a norm and weights of many widths."""
    dot = "lhs_contracting_dims={1}, rhs_contracting_dims={0}"

    def block(i: int) -> str:
        x, width = "bf16[256,256]", 64 + 8 * (i % 97)
        return (
            f"u{i} = bf16[256,{width}] parameter({2 * i + 1})\n"
            f"d{i} = bf16[{width},256] parameter({2 * i + 2})\n"
            f"q{i} = {x} multiply(x{i}, x{i})\n"
            f"s{i} = bf16[256] reduce(q{i}, zero), dimensions={{1}}, to_apply=sum\n"
            f"b{i} = {x} broadcast(s{i}), dimensions={{0}}\n"
            f"n{i} = {x} divide(x{i}, b{i})\n"
            f"h{i} = bf16[256,{width}] dot(n{i}, u{i}), {dot}\n"
            f"a{i} = bf16[256,{width}] tanh(h{i})\n"
            f"o{i} = {x} dot(a{i}, d{i}), {dot}\n"
            f"x{i + 1} = {x} add(x{i}, o{i})"
        )

    header = (
        "HloModule blocks\nsum {\na = bf16[] parameter(0)\nb = bf16[] parameter(1)\n"
        "ROOT c = bf16[] add(a, b)\n}\n"
        "ENTRY main {\nzero = bf16[] constant(0)\nx0 = bf16[256,256] parameter(0)"
    )
    blocks = map(block, range(instructions // 10))
    return written(folder / f"program-{instructions}.hlo", header, blocks, "}\n")


def matmuls(folder: Path, rows: int) -> Path:
    draw = random.Random(1)
    lines = (
        f"{draw.choice(['h100', 'b200', 'v6e', 'tpu7x'])},bf16,"
        + ",".join(str(round(2 ** draw.uniform(3, 14))) for _ in "mnk")
        for _ in range(rows)
    )
    return written(folder / f"matmuls-{rows}.csv", "chip,dtype,m,n,k", lines)


def topology(folder: Path, layers: int) -> Path:
    lines = (f"layer{i},{64 + i % 991},{64 + i % 977},{64 + i % 967}" for i in range(layers))
    return written(folder / f"topology-{layers}.csv", "Layer,M,N,K", lines)


def training_layouts(folder: Path, rows: int) -> Path:
    """Llama 3.1 70B on 512 H100s."""
    lines = (
        f"llama-3.1-70b,megatron,h100-sxm,512,bf16,{length},2048,{batch},"
        f"{512 // tp // pp},1,{tp},{pp},full"
        for length in count(1024, 128)
        for tp, pp, batch in product([8, 4], [4, 8, 16], [1, 2, 4])
    )
    header = (
        "model,stack,chip,chips,precision,seq_len,global_batch,micro_batch,dp,fsdp,tp,pp,recompute"
    )
    return written(folder / f"layouts-{rows}.csv", header, islice(lines, rows))


def decode_steps(folder: Path, rows: int) -> Path:
    """Llama 3.1 70B on H100s."""
    lines = (
        f"llama-3.1-70b,vllm,h100-sxm,{tp},{tp},bf16,step,{batch},{length},2"
        for length in count(512, 16)
        for tp, batch in product([4, 8], [1, 4, 16, 64])
    )
    header = "model,engine,chip,chips,tp,weights,load,concurrency,input_tokens,output_tokens"
    return written(folder / f"steps-{rows}.csv", header, islice(lines, rows))
