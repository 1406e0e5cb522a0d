"""Library models by name: their sizes against published ones, and real weights against PyTorch."""

import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from torch.utils.flop_counter import FlopCounterMode
from xla_runner import run_in_xla

import flopcast

EXAMPLES = Path(__file__).parents[2] / "examples" / "python"


def weights_in(program):
    shapes = re.findall(r'\[([\d,]*)\] parameter\(\d+\).*role="weight"', program.text)
    return sum(
        np.prod([int(size) for size in shape.split(",") if size], dtype=int) for shape in shapes
    )


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("torchvision/resnet50", 25_557_032),
        ("vit-base", 86_567_656),
        ("gpt2-large", 774_030_080),
        ("whisper-large-v3", 1_543_490_560),
        ("sd-1.5", 859_520_964),
        ("sd-2-base", 865_910_724),
        ("sdxl", 2_567_463_684),
        ("flux.1-dev", 11_901_408_320),
    ],
)
def test_built_in_models_have_their_published_sizes(name, parameters):
    program = flopcast.import_model(name)
    assert (weights_in(program), program.not_modelled) == (parameters, ())


@pytest.mark.parametrize("train", [False, True])
def test_work_is_what_pytorch_counts(train):
    config = transformers.BertConfig(num_hidden_layers=2, attn_implementation="eager")
    with torch.device("meta"):
        model, ids = transformers.BertForMaskedLM(config), torch.zeros(2, 64, dtype=torch.int64)
    with FlopCounterMode(display=False) as counter:
        logits = model(ids).logits
        if train:
            logits.sum().backward()
    profile = flopcast.profile(flopcast.from_torch(model, ids, train), "h100-sxm")
    assert profile.matmul_flops == counter.get_total_flops()


def test_recomputation_trades_work_for_memory():
    plain, recomputing = (
        flopcast.profile(
            flopcast.import_model("bert-base", batch=32, train=True, recompute=again), "tpu-v5p"
        )
        for again in (False, True)
    )
    assert recomputing.time_s > 1.1 * plain.time_s
    assert recomputing.peak_memory_bytes < 0.8 * plain.peak_memory_bytes


def test_a_pretrained_encoder_with_padding_matches_pytorch():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    tokens = transformers.AutoTokenizer.from_pretrained(name)(
        ["TPU or GPU?", "It depends on the model, and on the price."],
        padding=True,
        return_tensors="pt",
    )
    model = transformers.AutoModel.from_pretrained(name)
    # Imported without padding, it must still honour a mask that has some.
    program = flopcast.from_torch(model, {key: torch.ones_like(x) for key, x in tokens.items()})
    expected = model(**tokens).last_hidden_state.detach()
    np.testing.assert_allclose(run_in_xla(program, *tokens.values())[0], expected, atol=1e-4)


@pytest.mark.parametrize("kind", ["llama", "mixtral", "t5"])
def test_small_language_models_match_pytorch(kind):
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 4, "vocab_size": 50}
    sizes |= {
        "intermediate_size": 64,
        "num_key_value_heads": 2,
        "d_ff": 64,
        "num_decoder_layers": 1,
    }
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(
        transformers.AutoConfig.for_model(kind, **sizes)
    ).eval()
    ids = torch.randint(50, (2, 7))
    inputs = {"input_ids": ids} | ({"decoder_input_ids": ids} if kind == "t5" else {})
    result = flopcast.run(flopcast.from_torch(model, inputs), *inputs.values(), chip="epyc-9654")
    np.testing.assert_allclose(result.outputs[0], model(**inputs)[0].detach(), atol=1e-4)


def test_the_command_writes_a_program_and_its_weights(flopcast_command, tmp_path):
    def command(*words):
        environment = os.environ | {"FLOPCAST_PYTHON": sys.executable}
        return subprocess.run(
            [flopcast_command, *words],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
        )

    done = command("import", "resnet18", "--batch", "2", "--weights", "w.npz", "--format", "json")
    assert json.loads(done.stdout)["parameters"] == 11_689_512
    assert np.load(tmp_path / "w.npz")["fc.weight"].shape == (1000, 512)
    work = flopcast.profile(tmp_path / "resnet18.hlo", "l4").matmul_flops
    assert work == pytest.approx(2 * 2 * 1.814e9, rel=0.002)
    refused = command("import", "bert-base", "--input", "3x0")
    assert refused.returncode == 2 and "input is '3x0'" in refused.stderr


@pytest.mark.parametrize("name", ["resnet50", "library_models", "dlrm", "sharded_jax_step"])
def test_examples(name, capsys):
    runpy.run_path(str(EXAMPLES / f"{name}.py"))
    assert re.search(r"\d m?s\b", capsys.readouterr().out)


def test_the_manuals_examples(capsys):
    page = (EXAMPLES.parents[1] / "docs" / "python.md").read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert "(8, 64)" in capsys.readouterr().out
