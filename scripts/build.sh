#!/usr/bin/env bash
# Installs what is missing, configures and builds.
# usage: build.sh cpu|cuda [tests] [python]
# Reads HASTU_ARCHS, JOBS, CMAKE_ARGS, CUTLASS_INCLUDE_DIR, BUILD_DIR (default build/cpu|cuda) and
# TARGETS (default all).
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

[[ $* =~ ^(cpu|cuda)( tests)?( python)?$ ]] || die "usage: $0 cpu|cuda [tests] [python]"
readonly device=$1
readonly folder=${BUILD_DIR:-build/$device}

# One job a core, but no more than the free memory holds at `$1` MiB a job.
count_jobs() {
  local mib limit jobs cores
  mib=$(awk '/^MemAvailable:/ { print int($2 / 1024) }' /proc/meminfo)
  limit=$(cat /sys/fs/cgroup/memory.max 2>/dev/null) || true
  if [[ $limit =~ ^[0-9]+$ ]] && (((limit >> 20) < mib)); then mib=$((limit >> 20)); fi
  jobs=$((mib / $1))
  cores=$(env -u OMP_NUM_THREADS nproc)
  echo $((jobs < 1 ? 1 : jobs < cores ? jobs : cores))
}

# The architecture of this machine's GPU, which builds in half the time of both.
own_architecture() {
  local capability
  capability=$(query_gpu compute_cap) || true
  case $capability in
    9.0) echo 90a ;;
    8.? | 1?.?) echo "${capability/./}" ;;
  esac
}

options=(-DHASTU_TESTS=OFF -DHASTU_PYTHON=OFF)
if [[ $* == *tests* ]]; then options+=(-DHASTU_TESTS=ON); fi
if [[ $* == *python* ]]; then options+=(-DHASTU_PYTHON=ON "-DPython_EXECUTABLE=$(test_python)"); fi
mib_per_job=1024
archs=${HASTU_ARCHS:-}
if [[ ! -f $folder/CMakeCache.txt ]]; then
  options+=(-G Ninja)
  if [[ $device == cuda && -z $archs ]]; then archs=$(own_architecture); fi
fi

if [[ $device == cuda ]]; then
  problem=$(toolkit_problem)
  [[ -z $problem ]] || die "$problem; install it from NVIDIA, or use 'make cpu'"
  CUDACXX=$(find_nvcc)
  export CUDACXX
  mib_per_job=3072
  options+=(-DHASTU_CUDA=ON)
  if [[ -n $archs ]]; then options+=("-DHASTU_ARCHS=$archs"); fi
  if [[ -n ${CUTLASS_INCLUDE_DIR:-} ]]; then options+=("-DCUTLASS_INCLUDE_DIR=$CUTLASS_INCLUDE_DIR"); fi
fi
read -ra extra_options <<<"${CMAKE_ARGS:-}"
read -ra targets <<<"${TARGETS:-all}"

scripts/install_dependencies.sh "$@"
cmake -S . -B "$folder" --log-level=WARNING "${options[@]}" "${extra_options[@]}"
cmake --build "$folder" --parallel "${JOBS:-$(count_jobs "$mib_per_job")}" --target "${targets[@]}"
