#!/usr/bin/env python3
"""Fuzz the readers, each from examples of its files.

Build the fuzzer first, with clang 19 or later:
  CC=clang CXX=clang++ cmake -B build-fuzz -DFLOPCAST_FUZZ=ON -DFLOPCAST_SANITIZE=address,undefined
  cmake --build build-fuzz --target reader_fuzzer
"""

import argparse
import io
import json
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LONGEST_INPUT = 6000


def files(*patterns: str) -> list[bytes]:
    return [path.read_bytes() for pattern in patterns for path in sorted(ROOT.glob(pattern))]


def npy(descr: str, fortran: bool = False) -> bytes:
    header = repr({"descr": descr, "fortran_order": fortran, "shape": (2, 3)}).encode() + b"\n"
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + bytes(6 * int(descr[2:]))


def npz(compression: int) -> bytes:
    with zipfile.ZipFile(archive := io.BytesIO(), "w", compression) as members:
        members.writestr("arr_0.npy", npy("<f4"))
        members.writestr("bias.npy", npy("<i8"))
    return archive.getvalue()


def safetensors(dtype: str, size: int) -> bytes:
    entry = {"dtype": dtype, "shape": [2, 3], "data_offsets": [0, 6 * size]}
    header = json.dumps({"__metadata__": {"format": "pt"}, "w": entry}).encode()
    return struct.pack("<Q", len(header)) + header + bytes(6 * size)


SEEDS = {
    "quantity": [b"1T", b"$2.5M", b"1,000_000", b"40ms", b"2 weeks", b"80GiB", b"90%", b"bf16"],
    "table": [
        *files("examples/kernels/*", "examples/evidence/*.csv"),
        b'chip;dtype;m;n;k\n"a";;1,5',
    ],
    "config": files("data/models/*.json"),
    "trace": [
        b"TIMESTAMP,ContextTokens,GeneratedTokens\n2026-01-31 23:59:59.5,90,9\n"
        b"2026-01-31T01:02:03Z,8,7",
        b"time_s;input_tokens;output_tokens\n2,5;90;9\n1;8;0",
        b'{"timestamp":9,"input_length":900,"output_length":9,"hash_ids":[0,1]}\n' * 2,
    ],
    "prices": [
        *files("examples/catalogue/*.csv"),
        b"InstanceType,AcceleratorName,AcceleratorCount,vCPUs,MemoryGiB,Price,SpotPrice,Region\n"
        b"p5.48xlarge,H100,8,192,2048,55,20,us-east-1\n,tpu-v5p-8,1,,,16,8,us-east5",
    ],
    "chip": files("examples/catalogue/*.toml", "data/chips/*"),
    "calibration": files("data/calibration/*"),
    "scenario": files("examples/decide/*", "data/scenario.toml"),
    "vllm": files("examples/evidence/vllm.json"),
    "topology": files("examples/array/*.csv"),
    "array-config": files("examples/array/*.cfg"),
    "program": files("examples/programs/*", "tests/fuzz/seeds/*"),
    "npy": [npy("<f4"), npy(">f2", fortran=True), npy("|b1"), npy("<c8")],
    "npz": [npz(zipfile.ZIP_STORED), npz(zipfile.ZIP_DEFLATED)],
    "safetensors": [safetensors("BF16", 2), safetensors("I64", 8), safetensors("F8_E4M3", 1)],
}


def survives(reader: str, build: Path, seconds: int) -> bool:
    corpus = build / "corpus" / reader
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[reader]):
        (corpus / f"seed-{number}").write_bytes(seed)
    limits = [f"-max_total_time={seconds}", f"-max_len={LONGEST_INPUT}", "-timeout=20"]
    fuzzer = [str(build / "tests/fuzz/reader_fuzzer"), f"--reader={reader}", "-verbosity=0"]
    done = subprocess.run(
        [*fuzzer, *limits, "-print_final_stats=1", f"-artifact_prefix={corpus}-", str(corpus)],
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode != 0:
        print(f"{reader}: FAILED\n{done.stderr}")
        return False
    inputs = done.stderr.partition("number_of_executed_units:")[2].split()[0]
    print(f"{reader}: {int(inputs):,} inputs, no finding", flush=True)
    return True


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("readers", nargs="*", help=f"of {', '.join(SEEDS)} (all)")
    parser.add_argument("--build", type=Path, default=ROOT / "build-fuzz")
    parser.add_argument("--seconds", type=int, default=20, help="for each reader (20)")
    given = parser.parse_args()
    outcomes = [survives(name, given.build, given.seconds) for name in given.readers or SEEDS]
    sys.exit(not all(outcomes))
