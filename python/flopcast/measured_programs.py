"""Builds the programs of a table of whole-program measurements into a folder.

    python -m flopcast.measured_programs data/measurements/programs.csv build/programs

index.csv there has a line for each part of a row: `id`, the `program` that one chip runs, and its
`calls`. Programs that exist are kept, so a stopped run carries on.
"""

import argparse
import csv
import dataclasses
import io
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from flopcast.libraries import import_model
from flopcast.libraries.sources import presets
from flopcast.program import write_whole

Row = Mapping[str, str]
_COGVIDEOX_TOKENS = 226  # Its rows do not state them; its pipeline pads every prompt to this.


@dataclasses.dataclass(frozen=True)
class Part:
    options: dict[str, Any]
    calls: float = 1

    @property
    def file(self) -> str:
        words = [
            key if value is True else f"{key[0]}{value}" if isinstance(value, int) else str(value)
            for key, value in self.options.items()
            if value
        ]
        return "-".join(word.rpartition("/")[2] for word in words) + ".hlo"


def _diffusion_parts(row: Row, settings: Row, model: dict[str, Any]) -> Iterator[Part]:
    base = {"model": row["model"], "batch": model["batch"], "dtype": row["precision"]}
    pixels, tokens = {"input": row["input"]}, int(settings.get("text_tokens", 0)) or None
    latents = model["batch"] * int(settings.get("cfg", 1))
    recompute = "full recompute" in row["notes"]
    denoiser = model | base | {"batch": latents, "text_tokens": tokens, "recompute": recompute}
    yield Part(denoiser, int(settings["steps"]) if row["scope"] == "pipeline" else 1)
    if row["scope"] == "pipeline":
        yield Part(base | pixels | {"part": "vae"})
    if "VAE encoder" in row["notes"]:
        yield Part(base | pixels | {"part": "vae", "model_class": "encoder"})
    if re.search("(includes|and) text encoder", row["notes"]):
        for name, config in presets()[row["model"]]["parts"].items():
            if name.startswith("text_encoder"):
                length = (
                    None if config["model_type"].startswith("clip") else tokens or _COGVIDEOX_TOKENS
                )
                yield Part(base | {"part": name, "batch": latents, "input": length})


def parts_of(row: Row) -> list[Part]:
    """The set-up of a row is in its notes, as key=value; no measured figure there is read."""
    settings = dict(re.findall(r"\b(steps|cfg|text_tokens|class|attn)=(\w+)", row["notes"]))
    samples, chips = int(row["batch"]), int(row["chips"])
    batch = -(-samples // chips)
    model: dict[str, Any] = {"model": row["model"], "batch": batch, "input": row["input"]}
    if row["mode"] == "train":
        optimizer = "adamw" if row["library"] == "diffusers" else "sgd"
        model |= {"train": True, "optimizer": optimizer if row["scope"] == "train-step" else None}
    if row["library"] == "diffusers":
        # With fewer samples than chips, each chip does its share of a sample.
        parts = _diffusion_parts(row, settings, model)
        return [Part(part.options, part.calls * min(samples / chips, 1)) for part in parts]
    if settings.get("attn") == "eager" or "unfused attention" in row["notes"]:
        model["attention"] = "eager"
    if row["library"] == "torchvision":
        model["model"] = f"torchvision/{row['model']}"
    return [Part(model | {"model_class": settings.get("class")})]


def build(table: Path, folder: Path) -> None:
    with table.open(encoding="utf-8", newline="") as file:
        rows = sorted(csv.DictReader(file), key=lambda r: (r["library"] == "diffusers", r["mode"]))
    folder.mkdir(parents=True, exist_ok=True)
    index = io.StringIO()
    lines = csv.writer(index, lineterminator="\n")
    lines.writerow(["id", "program", "calls"])
    for number, row in enumerate(rows, 1):
        for part in parts_of(row):
            if not (folder / part.file).exists():
                print(f"{number}/{len(rows)} {part.file}", file=sys.stderr)
                import_model(**part.options).save(folder / part.file)
            lines.writerow([row["id"], part.file, f"{part.calls:g}"])
        write_whole(folder / "index.csv", index.getvalue())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("table", type=Path)
    parser.add_argument("folder", type=Path)
    build(**vars(parser.parse_args()))
