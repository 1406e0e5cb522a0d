#!/usr/bin/env python3
"""Score Flopcast, llm-analysis and GenZ on the same published runs, into docs/accuracy.md.

Needs `pip install llm-analysis==0.2.2 genz-llm==0.0.16`. Only dense models with a stated layout are
used, since the peers take no others. Each peer is given the catalogue's datasheet figures and
unlimited memory, and then one factor for each chip and precision, fitted like Flopcast with the
row's model left out.
"""

import csv
import json
import logging
import re
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from GenZ import decode_moddeling, prefill_moddeling
from GenZ.Models import ModelConfig as GenzModel
from llm_analysis.analysis import ActivationRecomputation, DSZeRO, LLMAnalysis
from llm_analysis.config import DtypeConfig, GPUConfig, ModelConfig, ParallelismConfig

ROOT = Path(__file__).resolve().parents[2]
MEASUREMENTS = ROOT / "data/measurements"
UNLIMITED_GB = 1_000_000

Row = dict[str, str]


@dataclass
class Dense:
    layers: int
    hidden: int
    heads: int
    cache_heads: int
    head_size: int
    mlp: int
    vocabulary: int
    gated: bool


@dataclass
class Datasheet:
    """Of one device."""

    kind: str
    tflops: float
    memory_gb_per_s: float
    links_gb_per_s: float


def flopcast(*arguments: str) -> Any:
    command = [str(ROOT / "build/flopcast"), *arguments, "--format", "json"]
    return json.loads(subprocess.check_output(command))


@cache
def dense_model(name: str) -> Dense | None:
    config = json.loads((MEASUREMENTS / f"models/{name}.json").read_text())
    if "text_config" in config or any("expert" in key for key in config):
        return None
    hidden = config.get("hidden_size") or config["n_embd"]
    heads = config.get("num_attention_heads") or config["n_head"]
    return Dense(
        config.get("num_hidden_layers") or config["n_layer"],
        hidden,
        heads,
        config.get("num_key_value_heads", heads),
        config.get("head_dim", hidden // heads),
        config.get("intermediate_size") or config["n_inner"],
        config["vocab_size"],
        config["model_type"] not in ("gpt2", "nemotron"),
    )


@cache
def datasheet(name: str) -> Datasheet:
    chip = flopcast("chips", name)
    figures = (
        chip["peak_tflops"]["bf16"],
        chip["memory_gb_per_s"],
        chip["interconnect"]["gb_per_s"],
    )
    return Datasheet(chip["kind"], *(figure / chip["devices"] for figure in figures))


def llm_analysis_step(row: Row, model: Dense) -> dict[str, float]:
    chip = datasheet(row["chip"])
    layout = [row[column] for column in ("dp", "fsdp", "tp", "pp", "micro_batch")]
    if chip.kind != "gpu" or not all(layout) or row["cp"] not in ("", "1"):
        return {}
    dp, fsdp, tp, pp, micro_batch = map(int, layout)
    if model.layers % pp or int(row["global_batch"]) % (dp * fsdp * micro_batch):
        return {}
    # It knows only MLPs of two matrices, so a gated one is given as half as wide again.
    mlp = model.mlp * (1.5 if model.gated else 1)
    bits = {"fp8": 8, "fp4": 4}.get(row["precision"], 16)
    host_gb_per_s = float(row["network_gbps"] or 400)  # Eight ports, and eight bits a byte.
    analysis = LLMAnalysis(
        ModelConfig(
            row["model"],
            model.layers,
            model.heads,
            model.hidden,
            model.vocabulary,
            max_seq_len=int(row["seq_len"]),
            num_key_value_heads=model.cache_heads,
            ffn_embed_dim=mlp,
            expansion_ratio=mlp / model.hidden,
        ),
        GPUConfig(
            row["chip"],
            UNLIMITED_GB,
            chip.memory_gb_per_s,
            chip.links_gb_per_s,
            8e-6,
            chip.tflops,
            inter_node_bandwidth_in_GB_per_sec=host_gb_per_s,
        ),
        DtypeConfig(weight_bits=bits, activation_bits=bits),
        ParallelismConfig(tp_size=tp, pp_size=pp, dp_size=dp * fsdp),
        flops_efficiency=0.5,
        hbm_memory_efficiency=0.9,
    )
    recompute = {"full": 2, "selective": 1}.get(row["recompute"], 0)
    result = analysis.training(
        batch_size_per_gpu=micro_batch,
        global_batch_size=int(row["global_batch"]),
        seq_len=int(row["seq_len"]),
        activation_recomputation=ActivationRecomputation(recompute),
        ds_zero=DSZeRO.STAGE_3 if fsdp > 1 else DSZeRO.STAGE_1,
    )
    return {"step_time_s": result["latency_per_iter"]}


def genz_serving(row: Row, model: Dense) -> dict[str, float]:
    if not row["concurrency"] or not row["tp"] or row["pp"] not in ("", "1"):
        return {}
    chip = datasheet(row["chip"])
    replicas, prompt = int(row["dp"] or 1), int(row["input_tokens"])
    batch, answer = (
        max(1, int(row["concurrency"]) // replicas),
        int(row["output_tokens"] or 1),
    )
    setup = {
        "model": GenzModel(
            vocab_size=model.vocabulary,
            hidden_size=model.hidden,
            intermediate_size=model.mlp,
            num_ffi=2 if model.gated else 1,
            num_decoder_layers=model.layers,
            num_attention_heads=model.heads,
            num_key_value_heads=model.cache_heads,
            head_dim=model.head_size,
        ),
        "input_tokens": prompt,
        "system_name": {
            "real_values": True,
            "Flops": chip.tflops,
            "Memory_BW": chip.memory_gb_per_s,
            "Memory_size": UNLIMITED_GB,
            "ICN": chip.links_gb_per_s,
        },
        "bits": {"fp8": "fp8", "int8": "int8", "fp4": "fp4"}.get(row["weights"], "bf16"),
        "tensor_parallel": int(row["tp"]),
    }
    step = decode_moddeling(batch_size=batch, output_tokens=answer // 2, Bb=1, **setup)["Latency"]
    if row["load"] == "step":
        return {"tpot_ms": step, "output_tokens_per_s": 1000 * batch * replicas / step}
    # It prices a prefill and a decode step; here every prompt of a batch stalls the others once.
    prefill = prefill_moddeling(batch_size=1, **setup)["Latency"]
    stalled = row["load"] == "closed" and row["tpot_kind"] != "gap"
    return {
        "tpot_ms": step + stalled * (batch - 1) * prefill / answer,
        "output_tokens_per_s": 1000 * batch * replicas / (step + batch * prefill / answer),
    }


def quantile(values: list[tuple[float, Row]], share: float) -> float:
    """With every published table weighing the same."""
    sizes = Counter(row["group"] for _, row in values)
    below = 0.0
    for value, row in sorted(values, key=lambda pair: pair[0]):
        below += 1 / sizes[row["group"]] / len(sizes)
        if below >= share - 1e-9:
            return value
    raise ValueError("no rows")


def corrected(ratios: list[tuple[float, Row]]) -> list[tuple[float, Row]]:
    """Each forecast over measured, less the bias that other models show on its chip."""

    def setup(row: Row) -> tuple[str, str]:
        return row["chip"], row.get("precision") or row["weights"]

    result = []
    for ratio, row in ratios:
        others = [pair for pair in ratios if pair[1]["model"] != row["model"]]
        alike = [pair for pair in others if setup(pair[1]) == setup(row)]
        result.append((ratio / quantile(alike or others, 0.5), row))
    return result


def score(ratios: list[tuple[float, Row]]) -> str:
    errors = [(100 * abs(ratio - 1), row) for ratio, row in ratios]
    return f"{quantile(errors, 0.5):.1f} / {quantile(errors, 0.9):.0f}"


def compare(
    table: str, peer: str, forecast: Callable[[Row, Dense], dict[str, float]]
) -> Iterator[str]:
    validated = flopcast("validate", "--only", table, "--hold-out", "model")["rows"]
    ours = {(r["id"], r["figure"]): r["forecast"] for r in validated if r["held_out"] == "model"}
    scored = {row_id for row_id, _ in ours}
    theirs: dict[tuple[str, str], list[tuple[float, Row]]] = {}
    with (MEASUREMENTS / f"{table}.csv").open() as file:
        for row in csv.DictReader(file):
            model = dense_model(row["model"]) if row["id"] in scored else None
            for figure, value in (forecast(row, model) if model else {}).items():
                if (row["id"], figure) in ours:
                    key = figure, datasheet(row["chip"]).kind
                    theirs.setdefault(key, []).append((value / float(row[figure]), row))
    for (figure, kind), ratios in sorted(theirs.items()):
        own = [(ours[row["id"], figure] / float(row[figure]), row) for _, row in ratios]
        cells = [f"`{figure}`", kind.upper(), str(len(own)), score(own), peer]
        yield f"| {' | '.join([*cells, score(ratios), score(corrected(ratios))])} |"


def main() -> None:
    logging.disable(logging.WARNING)
    lines = [
        "| Figure | Chips | Rows | Flopcast | Peer | As it is | With fitted factors |",
        "| --- " * 7 + "|",
        *compare("training", "llm-analysis 0.2.2", llm_analysis_step),
        *compare("serving", "GenZ 0.0.16", genz_serving),
    ]
    table, page = "\n".join(lines) + "\n", ROOT / "docs/accuracy.md"
    marked = re.compile(r"(?<=<!-- peers -->\n).*(?=<!-- end of peers -->)", re.DOTALL)
    page.write_text(marked.sub(table, page.read_text("utf-8")), "utf-8")
    print(table)


if __name__ == "__main__":
    main()
