"""Image classifiers of timm and torchvision."""

from pathlib import Path
from typing import Any

from flopcast.errors import UserError
from flopcast.libraries.request import Request


def _timm(request: Request) -> tuple[Any, tuple[int, ...]]:
    import timm

    source = request.source
    name = source.config["architecture"]
    usual = timm.models.get_pretrained_cfg(name)
    size = request.pixels(*(usual.input_size if usual else (3, 224, 224)))
    options = {"in_chans": size[0], "num_classes": source.config.get("num_classes")}
    if usual and usual.fixed_input_size and size != tuple(usual.input_size):
        options["img_size"] = size[1:]
    if request.weights and source.location:
        name = f"{'local-dir' if Path(source.location).is_dir() else 'hf-hub'}:{source.location}"
    module = timm.create_model(name, pretrained=request.weights, **options)
    for part in module.modules():
        if hasattr(part, "fused_attn") and not request.fused_attention:
            part.fused_attn = False
    return module, size


def _torchvision(request: Request) -> tuple[Any, tuple[int, ...]]:
    from torchvision import models

    name = request.source.name
    if name not in models.list_models(module=models):
        raise UserError(f"torchvision has no classifier '{name}'")
    weights = "DEFAULT" if request.weights else None
    return models.get_model(name, weights=weights), request.pixels(3, 224, 224)


def build(request: Request) -> tuple[Any, Any]:
    module, size = (_timm if request.source.library == "timm" else _torchvision)(request)
    return module.to(request.dtype), request.floats(*size)
