"""Vision, text, speech, image and video models by name, each on a TPU and a GPU."""

from typing import Any

import flopcast

MODELS: dict[str, dict[str, Any]] = {
    "vit-base": {"batch": 256},
    "bert-large": {"batch": 32, "input": 384},
    "whisper-large-v3": {"batch": 8, "text_tokens": 128},
    "sdxl": {"batch": 2},  # One step of its UNet, with and without the prompt.
    "flux.1-dev": {"input": "1024x1024"},
    "cogvideox-2b": {"batch": 2, "input": "49x480x720"},
}
CHIPS = ("tpu-v6e", "h100-sxm")

print(f"{'':18}{'TFLOP':>8}", *(f"{chip:>12}" for chip in CHIPS))
for name, sizes in MODELS.items():
    program = flopcast.import_model(name, dtype="bf16", **sizes)
    profiles = [flopcast.profile(program, chip) for chip in CHIPS]
    times = (f"{profile.time_s * 1000:9.1f} ms" for profile in profiles)
    print(f"{name:18}{profiles[0].matmul_flops / 1e12:8.1f}", *times)
