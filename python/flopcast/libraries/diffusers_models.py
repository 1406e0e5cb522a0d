"""Denoisers and autoencoders of diffusers. Sizes are given in pixels, as pipelines take them."""

from collections.abc import Callable
from typing import Any

import diffusers
import torch

from flopcast.errors import UserError
from flopcast.libraries.request import Request

Inputs = dict[str, Any]

# Each of these models has an autoencoder that shrinks sides by 8, and time by 4.
_SIDE, _TIME = 8, 4


def _image(request: Request, side: int) -> tuple[int, int]:
    _, height, width = request.pixels(3, side, side)
    return height // _SIDE, width // _SIDE


def _video(request: Request, *usual: int) -> tuple[int, int, int]:
    _, frames, height, width = request.pixels(3, *usual)
    return (frames - 1) // _TIME + 1, height // _SIDE, width // _SIDE


def _denoising(request: Request, name: str, latents: Any, tokens: int, width: int) -> Inputs:
    prompt = request.floats(request.text_tokens or tokens, width)
    return {name: latents, "timestep": request.floats(), "encoder_hidden_states": prompt}


def _unet(request: Request, config: Any) -> Inputs:
    latents = request.floats(
        config.in_channels, *_image(request, (config.sample_size or 64) * _SIDE)
    )
    inputs = _denoising(request, "sample", latents, 77, config.cross_attention_dim)
    if config.addition_embed_type == "text_time":
        pooled = config.projection_class_embeddings_input_dim - 6 * config.addition_time_embed_dim
        inputs["added_cond_kwargs"] = {
            "text_embeds": request.floats(pooled),
            "time_ids": request.floats(6),
        }
    return inputs


def _plain_unet(request: Request, config: Any) -> Inputs:
    size = request.pixels(config.in_channels, config.sample_size, config.sample_size)
    return {"sample": request.floats(*size), "timestep": request.floats()}


def _dit(request: Request, config: Any) -> Inputs:
    latents = request.floats(config.in_channels, *_image(request, config.sample_size * _SIDE))
    return {
        "hidden_states": latents,
        "timestep": request.floats(),
        "class_labels": request.integers(),
    }


def _sd3(request: Request, config: Any) -> Inputs:
    latents = request.floats(config.in_channels, *_image(request, config.sample_size * _SIDE))
    inputs = _denoising(request, "hidden_states", latents, 333, config.joint_attention_dim)
    return inputs | {"pooled_projections": request.floats(config.pooled_projection_dim)}


def _flux(request: Request, config: Any) -> Inputs:
    height, width = _image(request, 1024)
    patches = request.floats(height // 2 * (width // 2), config.in_channels)
    inputs = _denoising(request, "hidden_states", patches, 512, config.joint_attention_dim)
    return inputs | {
        "pooled_projections": request.floats(config.pooled_projection_dim),
        "img_ids": request.floats(patches.shape[1], 3)[0],
        "txt_ids": request.floats(inputs["encoder_hidden_states"].shape[1], 3)[0],
        "guidance": request.floats() if config.guidance_embeds else None,
    }


def _cogvideox(request: Request, config: Any) -> Inputs:
    usual = config.sample_frames, config.sample_height * _SIDE, config.sample_width * _SIDE
    frames, height, width = _video(request, *usual)
    latents = request.floats(frames, config.in_channels, height, width)
    inputs = _denoising(
        request, "hidden_states", latents, config.max_text_seq_length, config.text_embed_dim
    )
    if config.use_rotary_positional_embeddings:
        patches = frames // (config.patch_size_t or 1) * height * width // config.patch_size**2
        angles = torch.empty(patches, config.attention_head_dim, device="meta")
        inputs["image_rotary_emb"] = (angles, angles)
    return inputs


def _wan(request: Request, config: Any) -> Inputs:
    latents = request.floats(config.in_channels, *_video(request, 81, 720, 1280))
    return _denoising(request, "hidden_states", latents, 512, config.text_dim)


def _image_decoder(request: Request, config: Any) -> Inputs:
    return {"z": request.floats(config.latent_channels, *_image(request, config.sample_size))}


def _video_decoder(request: Request, config: Any) -> Inputs:
    channels = config.get("z_dim") or config.latent_channels
    return {"z": request.floats(channels, *_video(request, 49, 480, 720))}


_INPUTS: dict[str, Callable[[Request, Any], Inputs]] = {
    "UNet2DConditionModel": _unet,
    "UNet2DModel": _plain_unet,
    "DiTTransformer2DModel": _dit,
    "SD3Transformer2DModel": _sd3,
    "FluxTransformer2DModel": _flux,
    "CogVideoXTransformer3DModel": _cogvideox,
    "WanTransformer3DModel": _wan,
    "AutoencoderKL": _image_decoder,
    "AutoencoderKLCogVideoX": _video_decoder,
    "AutoencoderKLWan": _video_decoder,
}


def build(request: Request) -> tuple[Any, Any]:
    source = request.source
    name = source.config["_class_name"]
    if name not in _INPUTS:
        raise UserError(
            f"the inputs of {name} are not known; those of {', '.join(_INPUTS)} are. Build it on "
            "the meta device and call flopcast.from_torch(module, inputs) in Python"
        )
    if not request.fused_attention:
        raise UserError("diffusers models are imported with fused attention only")
    kind = getattr(diffusers, name)
    if request.weights:
        module = kind.from_pretrained(source.location, subfolder=source.subfolder or None)
    else:
        module = kind.from_config(source.config)
    torch.nn.Module.to(module, request.dtype)
    if request.model_class == "encoder" and name == "AutoencoderKL":
        module.forward = lambda x: module.encode(x).latent_dist.sample()
        return module, request.floats(*request.pixels(3, *[module.config.sample_size] * 2))
    if request.model_class:
        raise UserError(
            f"{name} has no class '{request.model_class}'; only AutoencoderKL has one, 'encoder'"
        )
    if name.startswith("Autoencoder"):
        module.forward = module.decode
    return module, _INPUTS[name](request, module.config)
