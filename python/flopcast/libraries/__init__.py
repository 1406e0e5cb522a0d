"""A model of transformers, diffusers, timm or torchvision, by name or config, as a program."""

import contextlib
import importlib
from collections.abc import Sequence
from typing import Any, Literal

from flopcast.errors import UserError, require
from flopcast.frameworks import from_torch
from flopcast.libraries.request import Request, choice, sizes_in
from flopcast.libraries.sources import find
from flopcast.program import FilePath, Program

_DTYPES = {"fp32": "float32", "bf16": "bfloat16", "fp16": "float16"}


def import_model(
    model: FilePath,
    *,
    batch: int = 1,
    input: str | int | Sequence[int] | None = None,
    text_tokens: int | None = None,
    train: bool = False,
    optimizer: Literal["adamw", "sgd"] | None = "adamw",
    recompute: bool = False,
    dtype: str = "fp32",
    attention: str = "fused",
    model_class: str | None = None,
    part: str | None = None,
    weights: bool = False,
) -> Program:
    """What `flopcast import` does. Without `weights`, only a config is read or downloaded.

    `model` is a built-in name, a timm name, `torchvision/NAME`, a Hugging Face id, a config file or
    its folder. `input` is one sample: tokens (`512`) or pixels (`"3x224x224"`, `"3x49x480x720"`).
    `text_tokens` is the length of a prompt or of a decoder's text. `part` is a folder of a
    diffusion pipeline; the default is its denoiser.
    """
    if batch < 1 or (text_tokens is not None and text_tokens < 1):
        raise UserError("batch and text_tokens must be at least 1")
    if optimizer not in (None, "adamw", "sgd"):
        raise UserError(f"optimizer is '{optimizer}'; use adamw, sgd or none")
    fused = choice("attention", attention, {"fused": True, "eager": False})
    dtype_name, sizes = choice("dtype", dtype, _DTYPES), sizes_in(input)
    source = find(str(model), part)
    torch = require("torch", "models")
    require(source.library, "models")
    request = Request(
        source, batch, sizes, text_tokens, getattr(torch, dtype_name), fused, model_class, weights
    )
    builder = "vision" if source.library in ("timm", "torchvision") else source.library
    build = importlib.import_module(f"flopcast.libraries.{builder}_models").build
    try:
        with contextlib.nullcontext() if weights else torch.device("meta"):
            module, inputs = build(request)
        if recompute:
            _recompute_layers(module)
        name = f"{source.name}.{part}" if part else source.name
        return from_torch(module, inputs, train, optimizer=optimizer, name=name, batch=batch)
    except UserError:
        raise
    except Exception as error:  # The libraries meet a bad config with errors of every kind.
        raise UserError(
            f"{source.library} cannot build or run {model} with these settings: {error}. For "
            "inputs of your own, call flopcast.from_torch(module, inputs) in Python"
        ) from error


def _recompute_layers(module: Any) -> None:
    for method in (
        "activation_checkpointing_enable",
        "gradient_checkpointing_enable",
        "enable_gradient_checkpointing",
        "set_grad_checkpointing",
    ):
        if hasattr(module, method):
            getattr(module, method)()
            return
    raise UserError(f"{type(module).__name__} has no switch for recomputation")
