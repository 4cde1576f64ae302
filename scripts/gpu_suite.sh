#!/usr/bin/env bash
# Builds for the GPU, and runs all its tests and benchmarks. The options are bench/gpu_suite.py's.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

scripts/build.sh cuda tests python
"$(test_python)" bench/gpu_suite.py "${BUILD_DIR:-build/cuda}" --out build/gpu-suite.json "$@"
