#!/bin/bash
# Fuzzes the HLO and StableHLO readers and the compiler with libFuzzer, under the address and
# undefined-behaviour sanitizers. Needs clang++ and a finished `make`.
# usage: scripts/fuzz_programs.sh [SECONDS] [FOLDER OF MORE SEEDS]...
set -euo pipefail
cd "$(dirname "$0")/.."
out=build/fuzz
flags=(-std=c++20 -O1 -gline-tables-only -Isrc -fsanitize=address,undefined -fno-sanitize-recover=all)
mkdir -p $out/corpus

for source in tests/fuzz/program_fuzzer.cpp src/flopcast/{graph,compiler}/*.cpp; do
  object=$out/${source//\//_}.o
  if [ ! -f "$object" ] || [ -n "$(find "$source" src/flopcast/{graph,compiler}/*.hpp -newer "$object")" ]; then
    clang++ "${flags[@]}" -fsanitize=fuzzer-no-link -c "$source" -o "$object"
  fi
done
clang++ "${flags[@]}" -fsanitize=fuzzer $out/*.o -o $out/program_fuzzer \
  build/src/flopcast/{catalog/libflopcast_catalog,kernel/libflopcast_kernel,core/libflopcast_core}.a \
  -lfmt -ltbb -ltomlplusplus
$out/program_fuzzer -max_total_time="${1:-60}" -max_len=12000 -timeout=5 -artifact_prefix=$out/ \
  $out/corpus examples/programs tests/fuzz/seeds "${@:2}"
