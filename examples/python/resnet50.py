"""A training step of torchvision's ResNet-50, on a TPU and a GPU. No weight is ever allocated."""

import torch
import torchvision

import flopcast

with torch.device("meta"):
    model = torchvision.models.resnet50()
    images = torch.empty(256, 3, 224, 224)
    labels = torch.empty(256, dtype=torch.int64)

step = flopcast.from_torch(
    model,
    images,
    train=True,
    loss=lambda logits: torch.nn.functional.cross_entropy(logits, labels),
    optimizer="sgd",
)
print(flopcast.profile(step, ["tpu-v6e", "h100-sxm"], precision="bf16"))
