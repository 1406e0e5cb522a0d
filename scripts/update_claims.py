#!/usr/bin/env python3
"""Rewrite docs/claims.md: test what is often said about TPUs and GPUs on Flopcast's forecasts."""

import argparse
import json
import math
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

Record = dict[str, Any]

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs/claims.md"
NO_ANSWER = 3

# Each TPU beside the GPU that it is usually compared with.
PEERS = [
    ("tpu-v5e", "a100-sxm-80gb"),
    ("tpu-v5p", "h100-sxm"),
    ("tpu-v6e", "h100-sxm"),
    ("tpu7x", "b200"),
]
SMALL, LARGE, EXPERTS = "llama-3.1-8b", "llama-3.1-70b", "mixtral-8x22b"
LENGTHS = "--input 1000 --output 250"
TRAIN = "train {} --tokens 100B --deadline 1y"
TRAIN_256 = TRAIN + " --chips 256"
OFFLINE = f"serve {{}} {LENGTHS} --requests 20000 --chips 8"
ONLINE = f"serve {{}} {LENGTHS} --rate 200 --ttft 2s --tpot 60ms"

INTRODUCTION = """\
# Common claims, checked

What is often said about TPUs and GPUs, tested on Flopcast's forecasts at the built-in list prices.
`scripts/update_claims.py` writes this page. **The figures are forecasts, not measurements**;
[Accuracy](accuracy.md) says how far those miss.

Each chip runs its best stack and layout, in bf16 unless a row says otherwise. A range is the 80%
range of a ratio, with the two forecasts' errors taken as independent; that overstates it where both
are of one chip. A row says *yes* or *no* when its whole range agrees, and *leans* when only its
figure does. A † marks a row in which a chip and stack have no published end-to-end measurement.
"""


@dataclass(frozen=True)
class Figure:
    value: float
    low: float
    high: float
    measured: bool = True

    def __truediv__(self, other: "Figure") -> "Figure":
        value = self.value / other.value
        down = math.hypot(math.log(self.value / self.low), math.log(other.high / other.value))
        up = math.hypot(math.log(self.high / self.value), math.log(other.value / other.low))
        both = self.measured and other.measured
        return Figure(value, value * math.exp(-down), value * math.exp(up), both)

    def __mul__(self, factor: float) -> "Figure":
        return Figure(self.value * factor, self.low * factor, self.high * factor, self.measured)


Row = tuple[str, str, Figure | None]  # The workload, the chips, and their ratio.


class Forecasts:
    def __init__(self, program: str) -> None:
        self.commands: dict[str, None] = {}  # Those asked for, in order.
        self.run: Callable[[str], Record] = cache(lambda command: run(program, command))

    def plans(self, command: str, chip: str) -> list[Record]:
        self.commands[f"flopcast {command}"] = None
        plans: list[Record] = self.run(f"{command} --chip {chip}").get("plans", [])
        return plans

    def figure(self, command: str, chip: str, key: str) -> Figure | None:
        plans = self.plans(command, chip)
        return figure_of(plans[0], key) if plans else None

    def ratio(self, command: str, key: str, top: str, bottom: str) -> Figure | None:
        above, below = (self.figure(command, chip, key) for chip in (top, bottom))
        return above / below if above and below else None

    def cheapest(self, command: str, kind: str, key: str) -> Record | None:
        """The cheapest plan of a kind of chip, among the measured ones if there are any."""
        priced = [plan for plan in self.plans(command, kind) if plan[key]]
        return min(priced, key=lambda plan: (not plan["measurements"], plan[key]), default=None)


@dataclass(frozen=True)
class Claim:
    title: str
    meaning: str  # Of the ratio.
    least: float  # The claim is that the ratio lies between these.
    most: float
    rows: Callable[[Forecasts], Iterator[Row]]


def run(program: str, command: str) -> Record:
    done = subprocess.run(
        [program, *command.split(), "--format", "json"], stdout=subprocess.PIPE, check=False
    )
    if done.returncode == NO_ANSWER:
        return {}
    done.check_returncode()
    result: Record = json.loads(done.stdout)
    return result


def figure_of(plan: Record, key: str) -> Figure | None:
    if not plan[key]:
        return None
    return Figure(plan[key], plan[f"{key}_low"], plan[f"{key}_high"], plan["measurements"] > 0)


def cost_ratio(forecasts: Forecasts, command: str, key: str) -> tuple[str, Figure | None]:
    """The cheapest TPU's cost over the cheapest GPU's."""
    tpu, gpu = (forecasts.cheapest(command, kind, key) for kind in ("tpu", "gpu"))
    if tpu is None or gpu is None:
        return "any", None
    above, below = figure_of(tpu, key), figure_of(gpu, key)
    chips = f"{tpu['chip']}, {gpu['chip']} at {gpu['provider']}"
    return chips, above / below if above and below else None


def peer_rows(forecasts: Forecasts, training_key: str, serving_key: str) -> Iterator[Row]:
    """The GPU's figure over the TPU's."""
    for label, command, key, models in (
        ("Train {} on 256 chips", TRAIN_256, training_key, (SMALL, LARGE, EXPERTS)),
        ("Serve {} offline on 8 chips", OFFLINE, serving_key, (SMALL, LARGE)),
    ):
        for model in models:
            for tpu, gpu in PEERS:
                ratio = forecasts.ratio(command.format(model), key, gpu, tpu)
                yield label.format(model), f"{tpu}, {gpu}", ratio


def speed_rows(forecasts: Forecasts) -> Iterator[Row]:
    return peer_rows(forecasts, "step_time_s", "duration_s")


def energy_rows(forecasts: Forecasts) -> Iterator[Row]:
    return peer_rows(forecasts, "energy_kwh", "joules_per_token")


def v5e_rows(forecasts: Forecasts) -> Iterator[Row]:
    for model in ("llama-2-7b", SMALL, "qwen3-32b", LARGE):
        for where, option in (("both at Google Cloud", " --provider gcp"), ("anywhere", "")):
            command = ONLINE.format(model) + option
            ratio = forecasts.ratio(command, "usd_per_million_tokens", "tpu-v5e", "a100-sxm-80gb")
            yield f"{model}, {where}", "tpu-v5e, a100-sxm-80gb", ratio


def equal_price_rows(forecasts: Forecasts) -> Iterator[Row]:
    def as_gap(label: str, chips: str, ratio: Figure | None) -> Row:
        if ratio is None:
            return label, chips, None
        if ratio.value >= 1:
            return label, f"{chips}: the GPU leads", ratio
        return label, f"{chips}: the TPU leads", Figure(1, 1, 1) / ratio

    for model in (SMALL, LARGE, EXPERTS):
        for tpu, gpu in PEERS[1:]:
            ratio = forecasts.ratio(TRAIN_256.format(model), "step_time_s", tpu, gpu)
            yield as_gap(f"{model}, one price a chip-hour", f"{tpu}, {gpu}", ratio)
        for where, option in (("at Google Cloud", " --provider gcp"), ("anywhere", "")):
            command = f"train {model} --tokens 1T{option}"
            chips, ratio = cost_ratio(forecasts, command, "cost_usd")
            yield as_gap(f"{model}, one budget, {where}", chips, ratio)


def peak_rows(forecasts: Forecasts) -> Iterator[Row]:
    def peak(chip: str, precision: str) -> Figure:
        forecasts.commands[f"flopcast chips {chip}"] = None
        tflops = forecasts.run(f"chips {chip}")["peak_tflops"][precision]
        return Figure(tflops, tflops, tflops)

    for ironwood, v5p in (("fp8", "bf16"), ("bf16", "bf16"), ("fp8", "int8")):
        ratio = peak("tpu7x", ironwood) / peak("tpu-v5p", v5p)
        yield f"Peak: {ironwood} against {v5p}", "tpu7x, tpu-v5p", ratio


def trillium_rows(forecasts: Forecasts) -> Iterator[Row]:
    for model in (SMALL, LARGE, EXPERTS):
        for precision in ("bf16", "fp8"):
            for label, command, key in (
                ("Train {} on 256 chips", TRAIN_256 + " --precision ", "step_time_s"),
                ("Serve {} offline on 8 chips", OFFLINE + " --weights ", "duration_s"),
            ):
                if model == EXPERTS and key == "duration_s":
                    continue  # It does not fit on eight Trillium chips.
                ratio = forecasts.ratio(command.format(model) + precision, key, "tpu-v6e", "tpu7x")
                yield f"{label.format(model)}, {precision}", "tpu7x, tpu-v6e", ratio


def latency_rows(forecasts: Forecasts) -> Iterator[Row]:
    for model in (SMALL, LARGE):
        for tpu, gpu in PEERS[1:]:
            command = f"serve {model} {LENGTHS} --batch 1 --chips 8 --tp 8"
            ratio = forecasts.ratio(command, "tpot_ms", tpu, gpu)
            yield f"{model}, time a token at batch 1 on 8 devices", f"{tpu}, {gpu}", ratio
    for model, tpot in ((SMALL, "10ms"), (LARGE, "25ms")):
        for where, option in (("at Google Cloud", " --provider gcp"), ("anywhere", "")):
            command = f"serve {model} {LENGTHS} --rate 5 --ttft 500ms --tpot {tpot}{option}"
            chips, ratio = cost_ratio(forecasts, command, "usd_per_million_tokens")
            yield f"{model}, cost within {tpot} a token, {where}", chips, ratio


def scaling_rows(forecasts: Forecasts) -> Iterator[Row]:
    few, batch = 256, 1024
    for chip in ("tpu-v5p", "tpu-v6e", "tpu7x"):
        command = TRAIN.format(LARGE) + " --chips {} --global-batch {}"
        before = forecasts.figure(command.format(few, batch), chip, "duration_s")
        for times in (4, 16):
            for label, growth in (("the batch grows too", times), ("the same batch", 1)):
                longer = command.format(few * times, batch * growth)
                after = forecasts.figure(longer, chip, "duration_s")
                ratio = before / (after * times) if before and after else None
                yield f"{LARGE}, {few} to {few * times:,} chips, {label}", chip, ratio


CLAIMS = [
    Claim(
        "TPUs are 2.5 to 4 times faster",
        "a TPU chip's speed over a GPU's, whatever each costs",
        2.5,
        4,
        speed_rows,
    ),
    Claim(
        "v5e serves 15 to 25% cheaper per token than A100",
        "v5e's cost a token over A100's, on demand. Only Google rents v5e, and many rent A100",
        0.75,
        0.85,
        v5e_rows,
    ),
    Claim(
        "Training differs by 10 to 20% at equal price",
        "the leader's work for a dollar over the other's",
        1.1,
        1.2,
        equal_price_rows,
    ),
    Claim(
        "Ironwood has 10 times v5p's peak",
        "Ironwood's published peak over v5p's",
        9.5,
        math.inf,
        peak_rows,
    ),
    Claim(
        "Ironwood has 4 times Trillium's speed",
        "an Ironwood chip's speed over a Trillium chip's",
        3.8,
        math.inf,
        trillium_rows,
    ),
    Claim(
        "TPUs win per watt",
        "the GPU's energy at the meter over the TPU's, for the same work. No TPU's power has been "
        "measured under these loads: it is modelled from fleet means",
        1,
        math.inf,
        energy_rows,
    ),
    Claim(
        "GPUs win at small batches and low latency",
        "the TPU's time or cost over the GPU's",
        1,
        math.inf,
        latency_rows,
    ),
    Claim(
        "Pods scale almost linearly",
        "the speed a chip on the larger cluster over that on the smaller, failures included",
        0.9,
        math.inf,
        scaling_rows,
    ),
]


def finding(claim: Claim, ratio: Figure) -> str:
    if claim.least <= ratio.value <= claim.most:
        return "yes" if claim.least <= ratio.low and ratio.high <= claim.most else "leans yes"
    return "no" if ratio.high < claim.least or ratio.low > claim.most else "leans no"


def conclusion(claim: Claim, values: list[float]) -> str:
    below = sum(value < claim.least for value in values)
    above = sum(value > claim.most for value in values)
    cases, agreeing = len(values), len(values) - below - above
    if agreeing == cases:
        return f"Holds in all {cases} cases"
    lead = f"Holds in {agreeing} of {cases} cases" if agreeing else "Does not hold"
    misses = [
        f"{side} in {count}" for side, count in (("lower", below), ("higher", above)) if count
    ]
    return f"{lead}: the ratio is {' and '.join(misses)}" + ("" if agreeing else " cases")


def table_row(claim: Claim, row: Row) -> str:
    workload, chips, ratio = row
    if ratio is None:
        return f"| {workload} | {chips} | no plan on one of them | | |"
    spread = f"{ratio.low:.2f} to {ratio.high:.2f}" if ratio.low < ratio.high else "exact"
    mark = "" if ratio.measured else " †"
    holds = finding(claim, ratio) + mark
    return f"| {workload} | {chips} | {ratio.value:.2f} | {spread} | {holds} |"


def section(claim: Claim, forecasts: Forecasts) -> tuple[str, list[str]]:
    """The claim's line in the summary, and its own section."""
    forecasts.commands.clear()
    rows = list(claim.rows(forecasts))
    values = [ratio.value for _, _, ratio in rows if ratio]
    band = (
        f"at least {claim.least:g}"
        if math.isinf(claim.most)
        else f"{claim.least:g} to {claim.most:g}"
    )
    found = conclusion(claim, values)
    summary = f"| {claim.title} | {band} | {min(values):.2f} to {max(values):.2f} | {found} |"
    return summary, [
        f"## {claim.title}\n",
        f"**{found}.** The ratio is {claim.meaning}. The claim needs {band}.\n",
        "| Workload | Chips | Ratio | 80% range | Holds |\n|---|---|--:|--:|---|",
        *(table_row(claim, row) for row in rows),
        "\n<details><summary>Commands; add <code>--chip NAME</code> to a forecast</summary>\n",
        "```text",
        *forecasts.commands,
        "```\n\n</details>\n",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flopcast", default=str(ROOT / "build/flopcast"))
    forecasts = Forecasts(parser.parse_args().flopcast)
    sections = [section(claim, forecasts) for claim in CLAIMS]
    lines = [INTRODUCTION, "| Claim | Ratio claimed | Forecast | Finding |\n|---|---|---|---|"]
    lines += [summary for summary, _ in sections] + [""]
    lines += [line for _, body in sections for line in body]
    PAGE.write_text("\n".join(lines), "utf-8")


if __name__ == "__main__":
    main()
