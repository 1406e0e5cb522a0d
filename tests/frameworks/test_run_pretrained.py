"""`flopcast run` against PyTorch, on pretrained models from Hugging Face."""

import numpy as np
import pytest
from pretrained import MODELS, save
from runner import load, run_files


@pytest.fixture(scope="module", params=MODELS)
def model(request, tmp_path_factory):
    return save(request.param, tmp_path_factory.mktemp("model"))


def test_fp32_matches_pytorch_whatever_the_threads(model, tmp_path, monkeypatch):
    for threads in ("1", "3"):
        monkeypatch.setenv("FLOPCAST_THREADS", threads)
        outputs = tmp_path / f"{threads}.npz"
        run_files(*model.options, "--chip", "cpu", "--no-compare", "--outputs", outputs)
    (got,) = load(outputs)
    assert np.linalg.norm(got - model.wanted) < 1e-5 * np.linalg.norm(model.wanted)
    np.testing.assert_array_equal(got.argmax(-1), model.wanted.argmax(-1))
    assert (tmp_path / "1.npz").read_bytes() == outputs.read_bytes()


def test_the_reported_error_is_the_real_one_and_grows_as_formats_narrow(model, tmp_path):
    outputs = tmp_path / "out.npz"
    options = ["--chip", "v6e", "--precision", "default,bf16x3,int8", "--outputs", outputs]
    one_pass, three_passes, int8 = run_files(*model.options, *options)["formats"]
    real = np.linalg.norm(load(outputs)[0] - model.wanted) / np.linalg.norm(model.wanted)
    assert one_pass["error"] == pytest.approx(real, rel=0.01)
    assert 30 * three_passes["error"] < one_pass["error"] < min(int8["error"], 0.02)
    assert three_passes["time_s"] > one_pass["time_s"] > int8["time_s"]
