# What the scripts share. Sourcing it moves to the repository's root.
# shellcheck shell=bash

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

say() { printf '%s\n' "$*" >&2; }

die() {
  say "error: $*"
  exit 1
}

has_command() { command -v "$1" >/dev/null; }

# Prints the path of nvcc, which the toolkit's installers leave off PATH.
find_nvcc() {
  local candidate
  for candidate in "${CUDACXX:-}" nvcc "${CUDA_HOME:-/usr/local/cuda}/bin/nvcc"; do
    command -v "$candidate" && return
  done
  return 1
}

nvcc_version() { "$(find_nvcc)" --version | sed -n 's/.*release \([0-9.]*\).*/\1/p'; }

# Prints a PATH that has cuobjdump and nvdisasm, once `install_dependencies.sh sass` has run.
sass_path() { echo "$PATH:${CUDA_HOME:-/usr/local/cuda}/bin:$PWD/build/deps/nvidia/cu13/bin"; }

# Prints why the CUDA build cannot be made here, or nothing if it can.
toolkit_problem() {
  local oldest=12.6
  if [[ $(query_gpu compute_cap) == 1?.* ]]; then oldest=12.8; fi # Blackwell
  if ! find_nvcc >/dev/null; then
    echo "the CUDA toolkit ($oldest or newer) is not installed"
  elif ! printf '%s\n' "$oldest" "$(nvcc_version)" | sort --version-sort --check=quiet; then
    echo "the CUDA toolkit is $(nvcc_version), and hastu needs $oldest or newer"
  fi
}

# Prints a property of the GPU that CUDA programs will use; fails if there is none.
query_gpu() {
  local visible=${CUDA_VISIBLE_DEVICES-0}
  [[ -n $visible && $visible != -* ]] || return 1
  local id=${visible%%,*}
  [[ $id != MIG-* ]] || id=0 # nvidia-smi does not take the name of a partition
  nvidia-smi --id="$id" --query-gpu="$1" --format=csv,noheader 2>/dev/null
}

# Whether the Python `$1` has all the modules named after it.
has_modules() {
  "$1" -c 'import importlib.util, sys; sys.exit(not all(map(importlib.util.find_spec, sys.argv[1:])))' \
    "${@:2}" 2>/dev/null
}

# Prints the Python of the package's tests: python3 if it has what they need, else the one that
# install_dependencies.sh sets up.
test_python() {
  if has_modules python3 torch nanobind pytest safetensors numpy; then
    python3 -c 'import sys; print(sys.executable)'
  else
    echo "$PWD/build/venv/bin/python"
  fi
}
