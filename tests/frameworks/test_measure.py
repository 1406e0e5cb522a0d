"""Measuring on this CPU. Times depend on the machine, so only their form and order are checked."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest

import flopcast
from flopcast import measure_device

MY_MODEL = Path(__file__).parents[2] / "examples" / "python" / "my_model.py"


@pytest.mark.filterwarnings("error::flopcast.ForecastWarning")
def test_the_command_measures_fits_and_forecasts_a_function(flopcast_command, tmp_path):
    words = ["measure", tmp_path, "--seconds", "0.001", "--function", f"{MY_MODEL}:encoder"]
    environment = os.environ | {"FLOPCAST_PYTHON": sys.executable, "OMP_NUM_THREADS": "1"}
    result = json.loads(
        subprocess.check_output([flopcast_command, *words, "--format", "json"], env=environment)
    )
    assert {t["table"] for t in result["tables"]} == {
        "gemm",
        "attention",
        "convolution",
        "elementwise",
    }
    assert result["sustained"][0]["flops_per_s"] > 0
    again = flopcast.profile(
        tmp_path / "encoder.hlo",
        "this-cpu",
        stack="torch-eager",
        chip_file=tmp_path / "chip.toml",
        calibration=tmp_path / "calibration.toml",
    )
    assert again.time_s == result["functions"][0]["after_s"]


def test_the_file_alone_measures_collectives_in_jax(tmp_path):
    script = shutil.copy(measure_device.__file__, tmp_path)
    words = ["rented", "--framework", "jax", "--only", "collectives", "--seconds", "0.001"]
    subprocess.run([sys.executable, "-I", script, *words], cwd=tmp_path, check=True)
    rows = list(csv.DictReader((tmp_path / "rented" / "collectives.csv").read_text().splitlines()))
    assert {row["op"] for row in rows} == {"all-reduce", "all-gather", "reduce-scatter"}
    assert all(row["chips"] == "8" and float(row["time_us"]) > 0 for row in rows)


def test_jax_times_every_kind_of_kernel():
    device = measure_device.Jax("fp32")
    kinds = (
        measure_device.matmuls,
        measure_device.attentions,
        measure_device.windows,
        measure_device.passes,
    )
    cases = {
        (c.op, c.cells.get("phase")): c for kind in kinds for c in reversed([*kind(True, "fp32")])
    }
    assert len(cases) == 10
    for case in cases.values():
        assert device.kernel(case, 2)() > 0
    assert device.function(jnp.tanh, [jnp.ones(8)])() > 0


@pytest.mark.parametrize("framework", ["tpu", "jax"])
def test_bad_requests_are_refused(tmp_path, framework):
    with pytest.raises(flopcast.UserError, match=r"torch or jax|no table"):
        flopcast.measure(tmp_path, framework=framework, only="gem")


def test_the_tpus_attention_lowers_for_a_tpu():
    device = measure_device.Jax("bf16")
    device.devices = [type("Tpu", (), {"platform": "tpu"})]
    q = jax.ShapeDtypeStruct((2, 4, 1024, 128), jnp.bfloat16)
    gradient = jax.grad(lambda *x: device.attention(*x, True).sum().astype("float32"))
    assert "tpu_custom_call" in flopcast.from_jax(gradient, q, q, q).text
