"""Three pretrained models with real inputs, saved as `flopcast run` takes them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import timm
import torch
import transformers

import flopcast

MODELS = {
    "ResNet-18": "timm/resnet18.a1_in1k",
    "MiniLM": "sentence-transformers/all-MiniLM-L6-v2",
    "GPT-2": "openai-community/gpt2",
}
TOKENS = 128
TEXT = (
    "A team that trains a language model has to choose its hardware long before it knows how the "
    "run will go. The price of an hour is printed on a web page, but the number of hours is not. "
    "It depends on the size of the model, on the network between the chips, and on software that "
    "changes every month. Narrow number formats make each step cheaper, although they also make "
    "it less exact, and nobody can tell from a datasheet whether the answers will still be good. "
    "So the careful engineer tries the real model on real text, compares the results with those "
    "of a slow and precise run, and only then signs the contract for a year of machines."
)


class FirstResult(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, input_ids):
        return self.model(input_ids, use_cache=False)[0]


@dataclass
class Saved:
    program: flopcast.Program
    given: np.ndarray
    wanted: np.ndarray
    options: list[str | Path]


def picture():
    """Rings and stripes, with the range of a normalised photograph."""
    y, x = np.mgrid[-1:1:224j, -1:1:224j]
    planes = [np.cos(25 * np.hypot(x, y)), np.sign(np.sin(14 * x + 5 * y)), 2 * x * y]
    return torch.tensor(np.stack(planes)[None], dtype=torch.float32)


def save(name, folder):
    source = MODELS[name]
    if name == "ResNet-18":
        model, given = timm.create_model(f"hf_hub:{source}", pretrained=True), picture()
    else:
        kind = transformers.AutoModelForCausalLM if name == "GPT-2" else transformers.AutoModel
        model = FirstResult(kind.from_pretrained(source))
        tokenizer = transformers.AutoTokenizer.from_pretrained(source)
        given = tokenizer(TEXT, return_tensors="pt").input_ids[:, :TOKENS]
    with torch.no_grad():
        wanted = model.eval()(given).numpy()
    program = flopcast.from_torch(model, (given,))
    text, weights, inputs = (Path(folder, file) for file in ("p.hlo", "w.npz", "in.npz"))
    program.save(text)
    program.save_weights(weights)
    np.savez(inputs, given.numpy())
    return Saved(program, given.numpy(), wanted, [text, "--inputs", weights, "--inputs", inputs])
