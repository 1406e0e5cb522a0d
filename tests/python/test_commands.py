"""Python gives what the command gives, in the ways that a notebook and a sweep need."""

import json
import multiprocessing
import os
import pickle
import signal
import subprocess
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import flopcast

MATMUL = flopcast.Program("""HloModule matmul
ENTRY main {
  x = f32[64,32] parameter(0), metadata={op_name="x"}
  w = f32[32,16] parameter(1), metadata={op_name="layer.weight"}
  ROOT y = f32[64,16] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
}
""")


@pytest.fixture(scope="module")
def training():
    return flopcast.train(
        "llama-3.1-8b", tokens=1e11, deadline=timedelta(days=20), chip=["h100-sxm", "tpu-v5p"]
    )


def test_a_result_is_the_commands_result(training, flopcast_command):
    words = "train llama-3.1-8b --tokens 100B --deadline 20d --chip h100-sxm --chip tpu-v5p"
    printed = subprocess.check_output([flopcast_command, *words.split(), "--format", "json"])
    assert training == json.loads(printed)
    assert training.plans[0].cost_usd <= training.plans[1].cost_usd
    assert isinstance(training.plans[0], flopcast.results.TrainingPlan)


def test_results_print_convert_and_pickle(training):
    assert "h100-sxm" in repr(training).lower() or "H100" in repr(training)
    assert "<pre>" in training._repr_html_()
    assert set(pd.DataFrame(training.to_records())["chip"]) == {"h100-sxm", "tpu-v5p"}
    copy = pickle.loads(pickle.dumps(training))
    assert (copy, repr(copy), copy.plans[0].chip) == (
        training,
        repr(training),
        training.plans[0].chip,
    )
    with pytest.raises(AttributeError, match="plans"):
        _ = training.plan


def test_every_command_is_a_function():
    from flopcast import _native

    lacking = {name for name in _native.commands() if not hasattr(flopcast, name)}
    assert lacking <= {"import", "ui"}


def test_a_config_may_be_a_mapping():
    config = {"model_type": "gpt2", "n_embd": 768, "n_layer": 12, "n_head": 12}
    assert flopcast.inspect(config).parameters == 124_439_808


def test_each_exit_status_is_an_exception():
    with pytest.raises(flopcast.UserError, match="h100"):
        flopcast.chips("h100-sxn")
    with pytest.raises(ValueError, match="tokens"):
        flopcast.train("llama-3.1-8b", tokns="1T")
    with pytest.raises(flopcast.UserError, match="one"):
        flopcast.command("inspect", "gpt2", "gpt2-large")
    with pytest.raises(flopcast.NoAnswer):
        flopcast.train("llama-3.1-405b", tokens="15T", deadline="1h", chip="t4")


def test_a_sweep_spreads_over_processes():
    chips = ["tpu-v5e", "h100-sxm"]
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        results = list(pool.map(flopcast.profile, [MATMUL] * 2, chips))
    assert results == [flopcast.profile(MATMUL, chip) for chip in chips]
    assert results[0].matmul_flops == 2 * 64 * 32 * 16


def test_ctrl_c_stops_a_long_job_and_other_threads_run_meanwhile():
    # The timer's thread can only fire if the job has released the GIL.
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        flopcast.validate(exact=True)
    assert time.monotonic() - start < 20
    assert flopcast.chips("v5p-8").chips == 4


def test_run_takes_arrays_by_position_or_name():
    x, w = np.random.default_rng(0).normal(size=(2, 64, 32)).astype(np.float32)
    w = w.T[:, :16]
    exact = flopcast.run(MATMUL, x, w, chip="epyc-9654")
    np.testing.assert_allclose(exact.outputs[0], x @ w, atol=1e-4)
    with_weights = flopcast.Program(MATMUL.text, weights={"layer.weight": w})
    on_tpu = pickle.loads(pickle.dumps(flopcast.run(with_weights, {"x": x}, chip="tpu-v5e")))
    assert 1e-4 < np.abs(on_tpu.outputs[0] - x @ w).max() < 0.2  # Multiplied in bf16.
    with pytest.raises(flopcast.UserError):
        flopcast.run(MATMUL, x, chip="tpu-v5e")


def test_a_program_is_saved_whole_or_not_at_all(tmp_path):
    MATMUL.save(tmp_path / "a.hlo")
    assert (
        flopcast.profile(tmp_path / "a.hlo", "l4").time_s == flopcast.profile(MATMUL, "l4").time_s
    )
    with pytest.raises(flopcast.UserError, match="cannot write"):
        MATMUL.save(tmp_path / "missing" / "a.hlo")
    assert [path.name for path in tmp_path.iterdir()] == ["a.hlo"]
