#!/usr/bin/env bash
# Builds manylinux wheels for python3, into dist/cpu and dist/cuda. They run on any x86-64 machine
# whose C library is as new as this one's. HASTU_ARCHS chooses the CUDA wheel's GPUs.
# usage: build_wheels.sh [--out FOLDER] [cpu] [cuda]      (default: both)
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

out=dist
if [[ ${1:-} == --out ]]; then
  out=$2
  shift 2
fi
(($# > 0)) || set -- cpu cuda
[[ $* =~ ^(cpu|cuda|cpu\ cuda)$ ]] || die "usage: $0 [--out FOLDER] [cpu] [cuda]"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
python3 -m venv "$scratch/tools"
PATH=$scratch/tools/bin:$PATH
pip install --quiet --disable-pip-version-check 'auditwheel>=6.4,<7' 'patchelf>=0.17,<0.20'

# Blackwell needs CUDA 12.8.
every_architecture() {
  printf '80,86,89,90a'
  if printf '12.8\n%s\n' "$(nvcc_version)" | sort --version-sort --check=quiet; then
    printf ',100,120'
  fi
}

# The MPI plug-in stays out, since it has to be linked to the MPI of the machine that runs it.
export CMAKE_ARGS="${CMAKE_ARGS:-} -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON"
export HASTU_CPU_ARCH=portable HASTU_COMMAND=ON

for device in "$@"; do
  scripts/install_dependencies.sh "$device"
  export HASTU_CUDA=OFF
  if [[ $device == cuda ]]; then
    problem=$(toolkit_problem)
    [[ -z $problem ]] || die "$problem"
    export HASTU_CUDA=ON HASTU_ARCHS=${HASTU_ARCHS:-$(every_architecture)}
    CMAKE_ARGS+=" -DCUTLASS_INCLUDE_DIR=${CUTLASS_INCLUDE_DIR:-$PWD/build/deps/cutlass_library/source/include}"
  fi
  rm -rf "${out:?}/$device"/hastu-*.whl
  # In a folder as deep as the other builds', ccache shares their objects.
  rm -rf "build/wheel-$device"
  SKBUILD_BUILD_DIR=build/wheel-$device \
    pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir "$scratch/$device" .
  auditwheel repair --wheel-dir "$out/$device" "$scratch/$device"/*.whl
  auditwheel show "$out/$device"/hastu-*.whl
done
