"""Measures this machine's kernels, fits to them alone, then forecasts whole models and runs them.

    PYTHONPATH=build/package python benchmarks/close_the_loop.py

It needs the `models` extra and a quiet machine. The weights are random, so nothing is downloaded.
"""

import statistics
import tempfile
from typing import Any

import timm
import torch
import transformers

import flopcast


def vision(name: str, batch: int) -> tuple[Any, tuple[Any, ...]]:
    return timm.create_model(name), (torch.randn(batch, 3, 224, 224),)


def text(kind: str, batch: int, tokens: int, **sizes: int) -> tuple[Any, tuple[Any, ...]]:
    config = transformers.AutoConfig.for_model(kind, use_cache=False, **sizes)
    return transformers.AutoModel.from_config(config), (torch.randint(1000, (batch, tokens)),)


def models() -> dict[str, tuple[Any, tuple[Any, ...]]]:
    small = {"hidden_size": 384, "intermediate_size": 1536, "num_hidden_layers": 6}
    smol = {"hidden_size": 576, "intermediate_size": 1536, "num_hidden_layers": 12}
    return {
        "resnet18": vision("resnet18", 8),
        "resnet50": vision("resnet50", 4),
        "vgg11": vision("vgg11", 2),
        "mobilenet_v2": vision("mobilenetv2_100", 4),
        "efficientnet_b0": vision("efficientnet_b0", 4),
        "convnext_tiny": vision("convnext_tiny", 2),
        "vit_small": vision("vit_small_patch16_224", 4),
        "swin_tiny": vision("swin_tiny_patch4_window7_224", 2),
        "minilm": text("bert", 16, 64, **small),
        "bert_base": text("bert", 2, 128),
        "gpt2": text("gpt2", 1, 256),
        "llama_60m": text("llama", 1, 256, num_attention_heads=9, num_key_value_heads=3, **smol),
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        result = flopcast.measure(folder, models(), framework="torch", dtype="fp32")
    print(result)
    errors = sorted(abs(run.after_s / run.measured_s - 1) for run in result.functions)
    print(
        f"\n{len(errors)} whole models, none fitted to: median error "
        f"{statistics.median(errors):.1%}, worst {errors[-1]:.1%}"
    )


if __name__ == "__main__":
    main()
