#!/usr/bin/env bash
# Prints "cuda" if hastu can be built for this machine's GPU and run on it, else "cpu".
# Says why on standard error.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

use_cpu() {
  say "Device: the CPU, because $1."
  echo cpu
  exit
}

name=$(query_gpu name) || use_cpu "no NVIDIA GPU was found"
capability=$(query_gpu compute_cap) || use_cpu "the driver of the $name is too old"
if [[ $capability != [89].* && $capability != 1?.* ]]; then
  use_cpu "the $name has compute capability $capability, and hastu needs 8.0 (A100) or more"
fi

problem=$(toolkit_problem)
[[ -z $problem ]] || use_cpu "although there is a GPU ($name), $problem"

toolkit=$(nvcc_version)
driver=$(nvidia-smi | sed -n 's/.*CUDA Version: *\([0-9]*\).*/\1/p') || true
if [[ -n $driver ]] && ((driver < ${toolkit%%.*})); then
  use_cpu "the driver of the $name runs CUDA $driver, and the toolkit is $toolkit; update the driver"
fi

say "Device: the GPU, $name, with CUDA $toolkit."
echo cuda
