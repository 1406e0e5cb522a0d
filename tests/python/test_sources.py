"""What `import` and `measure` do before they need a framework."""

import json
import math
import subprocess
import sys
from pathlib import Path

import pytest

import flopcast
from flopcast import measure_device, measured_programs
from flopcast.libraries.sources import find


def test_the_package_imports_no_framework():
    code = "import flopcast, sys; assert not {'jax', 'torch', 'tensorflow'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=Path(flopcast.__file__).parents[1], check=True)


def test_a_pipelines_folder_stands_for_its_denoiser(tmp_path):
    (tmp_path / "model_index.json").write_text(json.dumps({"unet": ["diffusers", "U"], "vae": []}))
    (tmp_path / "unet").mkdir()
    (tmp_path / "unet" / "config.json").write_text('{"_class_name": "U"}', encoding="utf-8-sig")
    source = find(str(tmp_path), None)
    assert (source.library, source.subfolder) == ("diffusers", "unet")
    assert find("FLUX.1-DEV", "text_encoder").library == "transformers"
    with pytest.raises(flopcast.UserError, match="it has unet, vae"):
        find(str(tmp_path), "vea")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a usable JSON"),
        ("[1]", "holds a list"),
        ("{}", "model_type"),
        ('{"n_layer": 1000000}', "limit"),
        ("[" * 10**5, "not a usable JSON"),
    ],
    ids=range(5),
)
def test_a_bad_config_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "config.json").write_text(text)
    with pytest.raises(flopcast.UserError, match=cause):
        flopcast.import_model(tmp_path)


@pytest.mark.parametrize("options", [{"batch": 0}, {"input": "3x0"}, {"dtype": "int8"}])
def test_bad_sizes_are_refused(options):
    with pytest.raises(flopcast.UserError, match=next(iter(options))):
        flopcast.import_model("bert-base", **options)


def test_a_pipeline_row_is_its_denoiser_at_every_step_and_one_decoding():
    row = {"model": "sdxl", "library": "diffusers", "mode": "infer", "scope": "pipeline"}
    row |= {"batch": "8", "chips": "4", "input": "3x1024x1024", "precision": "bf16"}
    parts = measured_programs.parts_of(row | {"notes": "steps=20; cfg=2"})
    assert [(p.options["batch"], p.options.get("part"), p.calls) for p in parts] == [
        (4, None, 20),
        (2, "vae", 1),
    ]


class PaperGpu:
    """Runs matmuls at 500 TFLOP/s and 2.5 TB/s, and is stopped after `budget` rows."""

    name, library, dtype = "NVIDIA H100 80GB HBM3", "paper", "bf16"
    on_cpu, cores, chips, cache, most_copies = False, 1, 1, 50 << 20, 128

    def __init__(self, budget):
        self.budget = budget

    def kernel(self, case, copies):
        self.budget -= 1
        if self.budget < 0:
            raise KeyboardInterrupt
        cells = case.cells
        work = 2 * cells["batch"] * cells["m"] * cells["n"] * cells["k"]
        return lambda: 2e-6 + work / 500e12 + 2 * sum(map(math.prod, case.shapes)) / 2.5e12


def test_an_interrupted_measurement_keeps_its_rows_and_carries_on(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        measure_device.measure(tmp_path, PaperGpu(5), only=["gemm"], seconds=0)
    first = measure_device.rows_of(tmp_path / "gemm.csv")
    assert len(first) == 5
    device = PaperGpu(1000)
    measure_device.measure(tmp_path, device, only=["gemm"], seconds=0)
    rows = measure_device.rows_of(tmp_path / "gemm.csv")
    assert rows[:5] == first and len(rows) == 5 + 1000 - device.budget

    report = flopcast.command("measure", tmp_path, report_only=True)
    (gemm,) = report.tables
    assert gemm.rows == len(rows) and gemm.median_error_after < gemm.median_error_before
    assert (tmp_path / "calibration.toml").exists()

    device.name = "NVIDIA L4"
    with pytest.raises(measure_device.Refusal, match="another device"):
        measure_device.measure(tmp_path, device, only=["gemm"])


@pytest.mark.parametrize(
    ("device", "chip"),
    [
        ("NVIDIA H100 80GB HBM3", "h100-sxm"),
        ("NVIDIA H100 PCIe", "h100-pcie"),
        ("NVIDIA A100-SXM4-80GB", "a100-sxm-80gb"),
        ("NVIDIA A100-PCIE-40GB", "a100-pcie-40gb"),
        ("NVIDIA A100 80GB PCIe", "a100-pcie-80gb"),
        ("NVIDIA H200", "h200-sxm"),
        ("NVIDIA GeForce RTX 4090", "rtx-4090"),
        ("Tesla T4", "t4"),
        ("AMD Instinct MI300X", "mi300x"),
        ("TPU v4", "tpu-v4"),
        ("TPU v5 lite", "tpu-v5e"),
        ("TPU v5", "tpu-v5p"),
        ("TPU v6 lite", "tpu-v6e"),
        ("TPU7x", "tpu7x"),
    ],
)
def test_drivers_names_are_in_the_catalogue(device, chip):
    assert flopcast.chips(measure_device.chip_name(device)).chip == chip
