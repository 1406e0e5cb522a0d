"""From what the user calls a model to its library and config."""

import difflib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from flopcast.errors import UserError, require

Config = dict[str, Any]
_CONFIG_BYTES, _LAYERS = 16 << 20, 1000


@dataclass(frozen=True)
class Source:
    library: str
    name: str
    config: Config
    location: str = ""  # The folder or hub id that has its weights.
    subfolder: str = ""


def presets() -> dict[str, Config]:
    """By hub id, what differs from the library's defaults. These need no network."""
    text = resources.files(__package__).joinpath("presets.json").read_text(encoding="utf-8")
    models: dict[str, Config] = json.loads(text)["models"]
    return models


def _within_limits(config: Config) -> Config:
    for key, value in config.items():
        if key.endswith(("layer", "layers")) and isinstance(value, int) and value > _LAYERS:
            raise UserError(f"{key} is {value:,}, and the limit is {_LAYERS:,}")
    return config


def _read(path: Path) -> Config:
    try:
        if path.stat().st_size > _CONFIG_BYTES:
            raise UserError(f"{path} is over {_CONFIG_BYTES >> 20} MiB, so it is not a config")
        config = json.loads(path.read_bytes(), object_hook=_within_limits)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error
    except (RecursionError, ValueError) as error:
        raise UserError(f"{path} is not a usable JSON config: {error}") from error
    if not isinstance(config, dict):
        raise UserError(f"{path} is not a config: it holds a {type(config).__name__}")
    return config


def _source(name: str, config: Config, location: str, subfolder: str = "") -> Source:
    keys = {"model_type": "transformers", "_class_name": "diffusers", "architecture": "timm"}
    for key, library in keys.items():
        if key in config:
            return Source(library, name, config, location, subfolder)
    raise UserError(f"the config of {name} has none of the keys {', '.join(keys)}")


def _chosen_part(name: str, parts: Mapping[str, Any], part: str | None) -> str:
    chosen = part or ("unet" if "unet" in parts else "transformer")
    if chosen not in parts:
        raise UserError(f"{name} has no part '{chosen}'; it has {', '.join(parts)}")
    return chosen


def _in_repository(location: str, part: str | None, fetch: Callable[[str], Path | None]) -> Source:
    name = Path(location).resolve().name
    if part is None and (path := fetch("config.json")):
        return _source(name, _read(path), location)
    if not (path := fetch("model_index.json")):
        raise UserError(f"{location} has no {'model_index.json' if part else 'config.json'}")
    parts = {key: value for key, value in _read(path).items() if isinstance(value, list)}
    part = _chosen_part(location, parts, part)
    if not (path := fetch(f"{part}/config.json")):
        raise UserError(f"{location} has no {part}/config.json")
    return _source(name, _read(path), location, part)


def _from_hub(repository: str, file: str) -> Path | None:
    hub = require("huggingface_hub", "models")
    try:
        return Path(hub.hf_hub_download(repository, file))
    except (hub.errors.EntryNotFoundError, OSError, ValueError) as error:
        if isinstance(error, hub.errors.EntryNotFoundError) and not isinstance(
            error, hub.errors.LocalEntryNotFoundError
        ):
            return None
        raise UserError(
            f"cannot fetch {file} of {repository} from Hugging Face ({type(error).__name__}). "
            "Check the name, set HF_TOKEN if it is gated, or give the path of its config"
        ) from error


def find(model: str, part: str | None) -> Source:
    path, known = Path(model), presets()
    if path.is_dir():
        return _in_repository(model, part, lambda f: path / f if (path / f).is_file() else None)
    if path.name == "model_index.json":
        return find(str(path.parent), part)
    for location, config in known.items():
        if model.lower() in (location.lower(), config["alias"]):
            if "parts" in config:
                part = _chosen_part(model, config["parts"], part)
                return _source(config["alias"], config["parts"][part], location, part)
            return _single(_source(config["alias"], config["config"], location), part)
    if path.exists() or path.suffix == ".json":
        name = path.resolve().parent.name if path.stem == "config" else path.stem
        return _single(_source(name, _read(path), str(path.parent)), part)
    library, _, name = model.rpartition("/")
    if library == "torchvision":
        return _single(Source(library, name, {"architecture": name}), part)
    if library not in ("", "timm"):
        return _in_repository(model, part, lambda file: _from_hub(model, file))
    timm = require("timm", "models")
    if timm.is_model(name):
        return _single(Source("timm", name, {"architecture": name}), part)
    names = [*(config["alias"] for config in known.values()), *timm.list_models()]
    near = difflib.get_close_matches(name, names)
    raise UserError(
        f"'{model}' is not a file, a built-in name or a timm model. "
        + (f"Did you mean {' or '.join(near)}? " if near else "")
        + "A Hugging Face id has the form OWNER/NAME"
    )


def _single(source: Source, part: str | None) -> Source:
    if part is not None:
        raise UserError(f"{source.name} is one model, so it has no part '{part}'")
    return source
