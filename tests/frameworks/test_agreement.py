"""A transformer imported as a program takes about as long as one planned from its config."""

import csv
import json
import subprocess

import pytest

import flopcast

pytest.importorskip("transformers")

CONFIG = {
    "model_type": "llama",
    "architectures": ["LlamaForCausalLM"],
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 12,
    "num_attention_heads": 16,
    "num_key_value_heads": 8,
    "vocab_size": 32000,
    "max_position_embeddings": 4096,
}
BATCH, LENGTH = 16, 2048


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("llama")
    (path / "llama.json").write_text(json.dumps(CONFIG))
    step = flopcast.import_model(path / "llama.json", batch=BATCH, input=LENGTH, train=True)
    step.save(path / "step.hlo")
    return path


def output_of(*words):
    return subprocess.run(list(map(str, words)), check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    ("chip", "compiler", "trainer"),
    [
        ("a100-sxm-80gb", "torch-compile", "torchtitan"),
        ("h100-sxm", "torch-compile", "torchtitan"),
        ("h100-sxm", "xla", "maxtext"),
        ("b200", "torch-compile", "megatron"),
        ("tpu-v5e", "xla", "maxtext"),
        ("tpu-v5p", "xla", "maxtext"),
        ("tpu-v6e", "xla", "maxtext"),
    ],
)
def test_a_training_step_agrees_within_a_tenth(flopcast_command, folder, chip, compiler, trainer):
    options = ["--chip", chip, "--stack", compiler, "--precision", "bf16", "--format", "json"]
    program = json.loads(output_of(flopcast_command, "profile", folder / "step.hlo", *options))
    table = folder / "training.csv"
    table.write_text(
        "stack,chip,chips,model,precision,seq_len,global_batch,micro_batch,recompute,options\n"
        f"{trainer},{chip},1,llama,bf16,{LENGTH},{BATCH},{BATCH},none,compiled\n"
    )
    forecasts = output_of(flopcast_command, "predict", table, "--models", folder, "--format", "csv")
    config = next(csv.DictReader(forecasts.splitlines()))
    assert program["time_s"] == pytest.approx(float(config["step_time_s"]), rel=0.1)
