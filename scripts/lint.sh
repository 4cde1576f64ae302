#!/usr/bin/env bash
# Checks the format of all code, and runs shellcheck, ruff, mypy and clang-tidy.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

files() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

scripts/install_dependencies.sh tests python parquet lint
files '*.h' '*.cpp' '*.cuh' '*.cu' | xargs -0 clang-format --dry-run --Werror
files '*.sh' .ci/run | xargs -0 shellcheck --external-sources

readonly python=$PWD/build/venv/bin/python
"$python" -m ruff format --check
"$python" -m ruff check
"$python" -m mypy

# clang-tidy does not parse CUDA 13, so .cu files rely on the compiler's warnings. Where there is a
# toolkit, the CUDA configuration brings in the .cpp files that call it.
options=(-DHASTU_CUDA=OFF)
left_out=(':!*_cuda.cpp')
if [[ -z $(toolkit_problem) ]]; then
  scripts/install_dependencies.sh cuda
  options=(-DHASTU_CUDA=ON "-DCMAKE_CUDA_COMPILER=$(find_nvcc)")
  if [[ -n ${CUTLASS_INCLUDE_DIR:-} ]]; then options+=("-DCUTLASS_INCLUDE_DIR=$CUTLASS_INCLUDE_DIR"); fi
  left_out=()
fi
options+=(-DHASTU_PYTHON=ON "-DPython_EXECUTABLE=$python")
cmake -S "$(pwd -P)" -B build/lint -G Ninja --log-level=WARNING -DHASTU_STATIC=OFF "${options[@]}"
mapfile -d '' sources < <(files '*.cpp' "${left_out[@]}")
PATH=$PWD/build/llvm/bin:$PATH "$python" scripts/tidy.py build/lint \
  "${XDG_CACHE_HOME:-$HOME/.cache}/hastu/tidy" "${sources[@]}"
