"""The peers' side of benchmarks/run.py: `speed_jobs.py PEER FILE|--load-only`.

Each peer is imported only for its own job, since the whole process is timed.
"""

import csv
import logging
import runpy
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

Job = Callable[[Path], None]

# Llama 3.1 70B, and the H100's datasheet.
LAYERS, HIDDEN, HEADS, CACHE_HEADS, MLP, VOCABULARY = 80, 8192, 64, 8, 28672, 128256
TFLOPS, MEMORY_GB_PER_S, LINKS_GB_PER_S = 989, 3350, 450
UNLIMITED_GB = 1_000_000  # So that neither side skips a row.


def rows(table: Path) -> list[dict[str, int]]:
    records = csv.DictReader(table.read_text().splitlines())
    return [{name: int(cell) for name, cell in row.items() if cell.isdigit()} for row in records]


def llm_analysis() -> Job:
    from llm_analysis.analysis import ActivationRecomputation, DSZeRO, LLMAnalysis
    from llm_analysis.config import DtypeConfig, GPUConfig, ModelConfig, ParallelismConfig

    def job(table: Path) -> None:
        chip = GPUConfig("h100", UNLIMITED_GB, MEMORY_GB_PER_S, LINKS_GB_PER_S, 8e-6, TFLOPS)
        mlp = 1.5 * MLP  # It knows only MLPs of two matrices.
        model = ModelConfig(
            "llama",
            LAYERS,
            HEADS,
            HIDDEN,
            VOCABULARY,
            max_seq_len=131072,
            num_key_value_heads=CACHE_HEADS,
            ffn_embed_dim=mlp,
            expansion_ratio=mlp / HIDDEN,
        )
        for row in rows(table):
            layout = ParallelismConfig(tp_size=row["tp"], pp_size=row["pp"], dp_size=row["dp"])
            LLMAnalysis(model, chip, DtypeConfig(), layout, flops_efficiency=0.5).training(
                batch_size_per_gpu=row["micro_batch"],
                global_batch_size=row["global_batch"],
                seq_len=row["seq_len"],
                activation_recomputation=ActivationRecomputation.FULL,
                ds_zero=DSZeRO.STAGE_1,
            )

    return job


def genz() -> Job:
    from GenZ import decode_moddeling
    from GenZ.Models import ModelConfig

    def job(table: Path) -> None:
        chip = {
            "real_values": True,
            "Flops": TFLOPS,
            "Memory_BW": MEMORY_GB_PER_S,
            "Memory_size": UNLIMITED_GB,
            "ICN": LINKS_GB_PER_S,
        }
        model = ModelConfig(
            vocab_size=VOCABULARY,
            hidden_size=HIDDEN,
            intermediate_size=MLP,
            num_ffi=2,
            num_decoder_layers=LAYERS,
            num_attention_heads=HEADS,
            num_key_value_heads=CACHE_HEADS,
        )
        for row in rows(table):
            decode_moddeling(
                model=model,
                system_name=chip,
                bits="bf16",
                tensor_parallel=row["tp"],
                batch_size=row["concurrency"],
                input_tokens=row["input_tokens"],
                output_tokens=1,
                Bb=1,
            )

    return job


def aiconfigurator() -> Job:
    import aiconfigurator.cli.main  # noqa: F401

    def job(_: Path) -> None:
        load = "--isl 1000 --osl 250 --target-request-rate 50 --ttft 1000 --tpot 40"
        sys.argv[1:] = f"cli recommend --model Qwen/Qwen3-32B --system h200_sxm {load}".split()
        runpy.run_path(str(Path(sys.executable).with_name("aiconfigurator")), run_name="__main__")

    return job


def scalesim() -> Job:
    from scalesim.scale_sim import scalesim as Simulator

    def job(topology: Path) -> None:
        config = str(Path(__file__).with_name("scalesim.cfg"))
        with tempfile.TemporaryDirectory() as folder:
            no_layout = Path(folder, "layout.csv")
            no_layout.write_text("Layer\n")
            Simulator(
                save_disk_space=True,
                verbose=False,
                config=config,
                topology=str(topology),
                layout=str(no_layout),
            ).run_scale(folder)

    return job


if __name__ == "__main__":
    loaders = {
        "llm-analysis": llm_analysis,
        "genz-llm": genz,
        "aiconfigurator": aiconfigurator,
        "scalesim": scalesim,
    }
    loaded = loaders[sys.argv[1]]()
    logging.disable(logging.WARNING)
    if sys.argv[2] != "--load-only":
        loaded(Path(sys.argv[2]))
