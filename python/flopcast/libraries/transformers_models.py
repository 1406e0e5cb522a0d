"""Models of transformers: text, images, video and speech. A repository's own code never runs."""

import inspect
from typing import Any

import transformers

from flopcast.errors import UserError
from flopcast.libraries.request import Request


def _class(name: str) -> Any:
    """Configs that predate a model's entry into transformers often spell its class otherwise."""
    known = {known.replace("_", "").lower(): known for known in dir(transformers)}
    return getattr(transformers, known.get(name.replace("_", "").lower(), name), None)


def _module(request: Request) -> Any:
    source = request.source
    settings = {k: v for k, v in source.config.items() if k != "quantization_config"}
    model_type = settings.pop("model_type")
    name = request.model_class or (settings.get("architectures") or ["AutoModel"])[0]
    kind = _class(name)
    if not hasattr(kind, "from_pretrained"):
        raise UserError(
            f"transformers {transformers.__version__} has no model class '{name}'. Upgrade it, "
            "name another class, or build the model yourself and call flopcast.from_torch"
        )
    if model_type in transformers.CONFIG_MAPPING:
        config = transformers.CONFIG_MAPPING[model_type].from_dict(settings)
    elif hasattr(kind, "config_class"):
        config = kind.config_class.from_dict(settings)
    else:
        raise UserError(f"transformers {transformers.__version__} has no model type '{model_type}'")
    options = {"dtype": request.dtype}
    if not request.fused_attention:
        options["attn_implementation"] = "eager"
    if request.weights:
        return kind.from_pretrained(source.location, subfolder=source.subfolder, **options)
    return (kind.from_config if hasattr(kind, "from_config") else kind._from_config)(
        config, **options
    )


def _pixels(request: Request, config: Any) -> Any:
    side = getattr(config, "image_size", 224)
    image = (getattr(config, "num_channels", 3), *((side, side) if isinstance(side, int) else side))
    frames = [config.num_frames] if hasattr(config, "num_frames") else []
    return request.floats(*request.pixels(*frames, *image))


def _inputs(request: Request, module: Any) -> dict[str, Any]:
    config, main = module.config, module.main_input_name
    accepted = inspect.signature(module.forward).parameters
    text = config.get_text_config()
    limit = getattr(text, "max_target_positions", None) or getattr(
        text, "max_position_embeddings", 512
    )
    usual = min(limit, 512)
    if "logit_scale" in dict(module.named_parameters()):  # Towers for images and text, as in CLIP.
        tokens = request.integers(request.text_tokens or usual)
        return {"input_ids": tokens, "pixel_values": _pixels(request, config.vision_config)}
    if main == "input_ids":
        length = request.length(request.text_tokens or usual)
        if length > limit and hasattr(text, "max_position_embeddings"):
            raise UserError(f"{request.source.name} takes at most {limit:,} tokens, not {length:,}")
        inputs = {main: request.integers(length)}
    elif main == "pixel_values":
        inputs = {main: _pixels(request, getattr(config, "encoder", config))}
    elif main == "input_values":
        inputs = {main: request.floats(request.length(160_000))}  # Ten seconds at 16 kHz.
    elif main == "input_features" and hasattr(config, "num_mel_bins"):
        frames = request.length(2 * config.max_source_positions)
        inputs = {main: request.floats(config.num_mel_bins, frames)}
    else:
        raise UserError(
            f"{type(module).__name__} takes {main}, whose shape its config does not give: call "
            "flopcast.from_torch(module, inputs) in Python"
        )
    if "decoder_input_ids" in accepted:
        inputs["decoder_input_ids"] = request.integers(request.text_tokens or min(usual, 128))
    return inputs | ({"use_cache": False} if "use_cache" in accepted else {})


def build(request: Request) -> tuple[Any, Any]:
    module = _module(request)
    return module, _inputs(request, module)
