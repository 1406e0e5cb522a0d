"""Rounding and quantisation against ml_dtypes, and files against NumPy and safetensors."""

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from runner import load, run, run_files

FLOATS = {
    "bf16": ml_dtypes.bfloat16,
    "f16": np.float16,
    "f8e4m3fn": ml_dtypes.float8_e4m3fn,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "f8e4m3": ml_dtypes.float8_e4m3,
    "f8e3m4": ml_dtypes.float8_e3m4,
    "f8e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "f8e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
    "f8e4m3b11fnuz": ml_dtypes.float8_e4m3b11fnuz,
    "f8e8m0fnu": ml_dtypes.float8_e8m0fnu,
    "f4e2m1fn": ml_dtypes.float4_e2m1fn,
}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def every_value(dtype):
    bits = ml_dtypes.finfo(dtype).bits
    return np.arange(2**bits, dtype=f"u{np.dtype(dtype).itemsize}").view(dtype)


def assert_same_bits(got, wanted):
    wanted = wanted.astype(np.float32)
    np.testing.assert_array_equal(got, wanted)
    np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(wanted[wanted == 0]))


def convert(values, source, target):
    size = values.size
    text = f"""HloModule m
    ENTRY e {{ x = {source}[{size}] parameter(0)
               y = {target}[{size}] convert(x)
               ROOT z = f32[{size}] convert(y) }}"""
    return run(text, values)[0]


@pytest.mark.parametrize("name", FLOATS)
def test_every_value_is_read(name):
    values = every_value(FLOATS[name])
    assert_same_bits(convert(values, name, "f32"), values)


@pytest.mark.parametrize("name", FLOATS)
def test_every_16_bit_value_every_tie_and_their_neighbours_round_alike(name):
    own = np.unique(every_value(FLOATS[name]).astype(np.float64))
    own = own[np.isfinite(own)]
    beyond = 1.5 * own[-1] - 0.5 * own[-2]
    ties = np.concatenate([(own[1:] + own[:-1]) / 2, [beyond, -beyond]]).astype(np.float32)
    halves = [every_value(dtype).astype(np.float32) for dtype in (np.float16, ml_dtypes.bfloat16)]
    values = np.concatenate([*halves, ties, np.nextafter(ties, 0), np.nextafter(ties, 2 * ties)])
    if name == "f4e2m1fn":
        values = values[~np.isnan(values)]  # It has no NaN.
    assert_same_bits(convert(values, "f32", name), values.astype(FLOATS[name]))


@pytest.mark.parametrize("name", [name for name in FLOATS if name != "f4e2m1fn"])
def test_every_value_has_its_bits(name):
    values = every_value(FLOATS[name])
    values = values[~np.isnan(values.astype(np.float32))]
    text = f"""HloModule m
    ENTRY e {{ x = {name}[{values.size}] parameter(0)
               ROOT y = u{8 * values.itemsize}[{values.size}] bitcast-convert(x) }}"""
    np.testing.assert_array_equal(run(text, values)[0], values.view(f"u{values.itemsize}"))


def rounded(x, dtype):
    if dtype is np.int8:
        return np.clip(np.rint(x), -127, 127)
    top = float(ml_dtypes.finfo(dtype).max)
    return np.clip(x, -top, top).astype(dtype).astype(np.float32)


def quantised(x, dtype, group, scales):
    """Rows of x, in groups of that length along them."""
    top = np.float32(127 if dtype is np.int8 else ml_dtypes.finfo(dtype).max)
    groups = x.reshape(-1, group or x.size)
    largest = np.abs(groups).max(axis=1, keepdims=True)
    scale = largest / top
    if scales == "mx":
        scale = np.exp2(np.floor(np.log2(largest)) - np.floor(np.log2(top)))
    if scales == "nv":
        outer = largest.max() / (top * 448)
        scale = rounded(scale / outer, ml_dtypes.float8_e4m3fn) * outer
    return (rounded(groups / scale, dtype) * scale).reshape(x.shape).astype(np.float64)


@pytest.mark.parametrize("layout", ["f32[256,40]", "f32[40,256]"])
@pytest.mark.parametrize(
    ("precision", "dtype", "group", "scales"),
    [
        ("fp8", ml_dtypes.float8_e4m3fn, None, "fp32"),
        ("fp8:channel", ml_dtypes.float8_e4m3fn, 256, "fp32"),
        ("fp8:block", ml_dtypes.float8_e4m3fn, 128, "fp32"),
        ("e5m2", ml_dtypes.float8_e5m2, None, "fp32"),
        ("e4m3fnuz", ml_dtypes.float8_e4m3fnuz, None, "fp32"),
        ("mxfp8", ml_dtypes.float8_e4m3fn, 32, "mx"),
        ("int8", np.int8, 256, "fp32"),
        ("int8:tensor", np.int8, None, "fp32"),
        ("int8:block", np.int8, 32, "fp32"),
        ("fp4", ml_dtypes.float4_e2m1fn, 16, "nv"),
        ("mxfp4", ml_dtypes.float4_e2m1fn, 32, "mx"),
    ],
)
def test_scaled_matmuls(precision, dtype, group, scales, layout):
    random = np.random.default_rng(0)
    a, b = (random.standard_t(3, (n, 256)).astype(ml_dtypes.bfloat16) for n in (24, 40))
    a, b = a.astype(np.float32), b.astype(np.float32)
    by_row = layout == "f32[40,256]"
    text = f"""HloModule m
    ENTRY e {{ a = f32[24,256] parameter(0)
      b = {layout} parameter(1)
      ROOT c = f32[24,40] dot(a, b), lhs_contracting_dims={{1}},
        rhs_contracting_dims={{{+by_row}}} }}"""
    (got,) = run(text, a, b if by_row else b.T, chip="b200", precision=precision)
    wanted = quantised(a, dtype, group, scales) @ quantised(b, dtype, group, scales).T
    np.testing.assert_allclose(got, wanted, rtol=2**-8, atol=1e-4)  # The result is stored in bf16.
    assert np.mean(got == wanted.astype(ml_dtypes.bfloat16).astype(np.float32)) > 0.99


def test_files_as_numpy_and_safetensors_write_and_read_them(tmp_path):
    program = tmp_path / "p.hlo"
    program.write_text("""HloModule m
    ENTRY e { w = bf16[2,3] parameter(0)
              ids = s32[2] parameter(1)
              flag = pred[] parameter(2)
              ROOT t = (bf16[2,3], s32[2], pred[]) tuple(w, ids, flag) }""")
    w, ids, flag = np.arange(6.0).reshape(2, 3) / 4, np.array([-7, 9]), np.array(True)
    half = w.astype(ml_dtypes.bfloat16)
    np.savez(tmp_path / "plain.npz", half, ids.astype(np.int32), flag)
    np.savez_compressed(tmp_path / "named.npz", flag=flag, ids=ids, w=w)
    np.savez(tmp_path / "odd.npz", np.asfortranarray(w.astype(">f4")), ids.astype(">i2"), flag)
    np.save(tmp_path / "ids.npy", ids)
    safetensors.numpy.save_file({"w": half, "flag": flag}, tmp_path / "w.st", {"format": "np"})
    for files in (["plain.npz"], ["named.npz"], ["odd.npz"], ["w.st", "ids.npy"]):
        options = [part for file in files for part in ("--inputs", tmp_path / file)]
        for name in ("out.npz", "out.safetensors"):
            run_files(program, "--chip", "v5e", *options, "--outputs", tmp_path / name)
        written = safetensors.numpy.load_file(tmp_path / "out.safetensors")
        assert written["arr_0"].dtype == half.dtype
        for i, (got, wanted) in enumerate(zip(load(tmp_path / "out.npz"), (w, ids, flag))):
            np.testing.assert_array_equal(got, wanted)
            np.testing.assert_array_equal(written[f"arr_{i}"].astype(got.dtype), wanted)
