#!/usr/bin/env bash
# Installs what is missing, and does nothing if nothing is.
# usage: install_dependencies.sh [cuda] [tests] [python] [parquet] [mpi] [sass] [lint] [ccache]
# The CPU build's needs are always met. With UNPACK_INTO=FOLDER the system is left alone: the
# libraries' packages are unpacked there, which needs no root.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

readonly cutlass_requirement='nvidia-cutlass>=4.2,<4.3'
readonly cudnn_requirement='nvidia-cudnn-frontend>=1.18,<1.19'
readonly nccl_versions='>=2.20,<3'
readonly arrow_requirement='pyarrow>=21,<28'
readonly sass_requirements=('nvidia-cuda-cuobjdump>=13,<14' 'nvidia-cuda-nvdisasm>=13,<14')
readonly compiler=${CXX:-c++}
readonly test_requirements=('torch>=2.11,<2.12' 'nanobind>=2.7,<4' pytest safetensors numpy
  'tensorboardX>=2.6,<3')
readonly lint_requirements=('ruff>=0.17,<0.18' 'mypy>=2.5,<2.6')
# From version 22 on, clang-tidy skips system headers, and is three times as fast as Debian's.
readonly llvm_packages=(clang-tools=22 clang-22 llvm-openmp=22)
missing=()
requirements=()

# Each takes a Debian package, and the thing by which to tell that it, or its like, is there.
need_command() { has_command "$2" || missing+=("$1"); }
need_header() {
  printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$2" |
    "$compiler" -x c++ -E - &>/dev/null || missing+=("$1")
}
need_library() { [[ $("$compiler" -print-file-name="$2" 2>/dev/null) == /* ]] || missing+=("$1"); }

lacks_cutlass() {
  [[ ! -f ${CUTLASS_INCLUDE_DIR:-build/deps/cutlass_library/source/include}/cute/tensor.hpp ]]
}

# cuDNN itself is optional, and is not installed here; its C++ interface comes apart from it.
lacks_cudnn_frontend() {
  [[ ! -f build/deps/include/cudnn_frontend.h ]] &&
    "$(find_nvcc)" -x c++ -E -include cudnn.h /dev/null &>/dev/null
}

# Any MPI serves. Debian's package that has mpirun also has mpicxx, but not the headers.
install_mpi() {
  if mpicxx -x c++ -E -include mpi.h /dev/null &>/dev/null; then return; fi
  if [[ $(readlink -f "$(command -v mpirun)") == *hydra* ]]; then
    install_packages libmpich-dev
  else
    install_packages libopenmpi-dev openmpi-bin
  fi
}

lacks_nccl() {
  [[ ! -f build/deps/nvidia/nccl/include/nccl.h ]] &&
    ! "$(find_nvcc)" -x c++ -E -include nccl.h /dev/null &>/dev/null
}

install_nccl() {
  local major
  major=$("$(find_nvcc)" --version | sed -n 's/.*release \([0-9]*\).*/\1/p')
  install_into_deps "nvidia-nccl-cu$major$nccl_versions"
}

# Nothing may be loaded from there later, so the libraries are linked statically. But
# fmt's CMake package insists on its shared library.
unpack_packages() {
  say "Unpacking $* into $UNPACK_INTO"
  mkdir -p "$UNPACK_INTO/lists/partial"
  cd "$UNPACK_INTO"
  local apt=(-qq -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o Debug::NoLocking=1)
  local packages=("$@")
  apt-get "${apt[@]}" update >&2 || say "Some package lists could not be updated; trying with the rest."
  if [[ $* == *libfmt* ]]; then
    packages+=("$(apt-cache "${apt[@]}" depends libfmt-dev | awk '/Depends: libfmt/ { print $2 }')")
  fi
  apt-get "${apt[@]}" download "${packages[@]}" >&2 || die "as root, run: apt-get install $*"
  for package in ./*.deb; do dpkg-deb --extract "$package" .; done
}

install_packages() {
  has_command apt-get || die "install these, which have their Debian names here: $*"
  if [[ -n ${UNPACK_INTO:-} ]]; then
    (unpack_packages "$@")
    return
  fi
  local as_root=()
  if ((EUID != 0)); then
    has_command sudo || die "as root, run: apt-get install $*"
    as_root=(sudo)
  fi
  say "Installing $*"
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
  "${apt[@]}" update >&2 || say "Some package lists could not be updated; trying with the rest."
  "${apt[@]}" install --yes --no-install-recommends "$@" >&2
}

need_pip() {
  python3 -m pip --version &>/dev/null || /usr/bin/python3 -m pip --version &>/dev/null ||
    missing+=(python3-pip)
}

# For wheels' own files. A --target install leaves the system's Python alone, so PEP 668 allows it.
install_into_deps() {
  say "Installing $* into build/deps"
  local python=python3
  "$python" -m pip --version &>/dev/null || python=/usr/bin/python3
  PIP_ROOT_USER_ACTION=ignore "$python" -m pip install --quiet --disable-pip-version-check \
    --no-deps --no-compile --only-binary :all: --upgrade --target build/deps "$@" >&2
}

install_cutlass() {
  [[ -z ${CUTLASS_INCLUDE_DIR:-} ]] || die "CUTLASS_INCLUDE_DIR has no cute/tensor.hpp"
  install_into_deps "$cutlass_requirement"
}

# Installs requirements into build/venv, unless it has modules of their names.
install_into_venv() {
  local python=build/venv/bin/python
  if has_modules "$python" "${@%%[<>=]*}"; then return; fi
  say "Installing into build/venv: $*"
  has_modules "$python" pip || python3 -m venv --clear --system-site-packages build/venv
  "$python" -m pip install --quiet --disable-pip-version-check --no-compile "$@" >&2
}

if [[ -z ${UNPACK_INTO:-} ]]; then
  need_command g++ "$compiler"
  need_command cmake cmake
  need_command ninja-build ninja
fi
need_header libeigen3-dev eigen3/Eigen/Core
need_header libfmt-dev fmt/format.h
need_header nlohmann-json3-dev nlohmann/json.hpp
need_header libxxhash-dev xxhash.h
need_header libcli11-dev CLI/CLI.hpp
need_header libarchive-dev archive.h
need_header zlib1g-dev zlib.h
need_header rapidjson-dev rapidjson/reader.h
need_header libexpat1-dev expat.h
need_header libevent-dev event2/http.h
need_header libsqlite3-dev sqlite3.h
need_header libhiredis-dev hiredis/hiredis.h
need_header nettle-dev nettle/nettle-meta.h
if has_command apt-get; then need_header libcurl4-openssl-dev curl/curl.h; fi # optional
if has_command apt-get; then need_header libhnswlib-dev hnswlib/hnswlib.h; fi # optional
if has_command apt-get && [[ $(uname -m) == x86_64 ]]; then # optional, and built for x86-64 only
  need_header libxsmm-dev libxsmm_generator.h
fi
if has_command apt-get; then # to link libarchive statically; elsewhere the shared one serves
  need_library liblzma-dev liblzma.a
  need_library libbz2-dev libbz2.a
  need_library libzstd-dev libzstd.a
fi

wants_cutlass=false
wants_cudnn=false
wants_nccl=false
wants_mpi=false
if has_command mpirun && has_command apt-get; then wants_mpi=true; fi # it may lack the headers
wants_arrow=false
wants_sass=false
wants_llvm=false
for purpose in "$@"; do
  case $purpose in
    cuda)
      if lacks_cutlass; then
        wants_cutlass=true
        need_pip
      fi
      if lacks_cudnn_frontend; then
        wants_cudnn=true
        need_pip
      fi
      if lacks_nccl; then
        wants_nccl=true
        need_pip
      fi
      ;;
    tests)
      need_header libgtest-dev gtest/gtest.h
      need_header libgmock-dev gmock/gmock.h
      need_command redis-tools redis-check-rdb # the server under another name, with no service
      if has_command apt-get; then wants_mpi=true; fi
      ;;
    python)
      need_command curl curl # for the tutorial
      headers=$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))' 2>/dev/null) || true
      [[ -f $headers/Python.h ]] || missing+=(python3-dev)
      if [[ $(test_python) == "$PWD"/build/venv/* ]]; then requirements+=("${test_requirements[@]}"); fi
      ;;
    parquet)
      if [[ ! -d build/deps/pyarrow ]]; then
        wants_arrow=true
        need_pip
      fi
      ;;
    mpi) install_mpi ;;
    ccache) need_command ccache ccache ;;
    sass) # not every toolkit has the tools that read machine code
      if ! (PATH=$(sass_path) && has_command cuobjdump && has_command nvdisasm); then
        wants_sass=true
        need_pip
      fi
      ;;
    lint)
      requirements=("${test_requirements[@]}" "${lint_requirements[@]}")
      need_command git git
      need_command clang-format clang-format
      need_command shellcheck shellcheck
      if [[ -x build/llvm/bin/clang-tidy ]]; then
        :
      elif has_command micromamba; then
        wants_llvm=true
      else
        need_command clang-tidy clang-tidy
        compgen -G '/usr/lib/llvm-*/lib/clang/*/include/omp.h' >/dev/null || missing+=(libomp-dev)
      fi
      ;;
    cpu) ;;
    *) die "usage: $0 [cuda] [tests] [python] [parquet] [mpi] [sass] [lint] [ccache]" ;;
  esac
done

if ((${#requirements[@]} > 0)) && ! has_modules python3 ensurepip; then missing+=(python3-venv); fi
if ((${#missing[@]} > 0)); then install_packages "${missing[@]}"; fi
if $wants_mpi && ! (install_mpi); then
  say "Going on without MPI: this build will train, and be tested, in one process alone."
fi
if $wants_cutlass; then install_cutlass; fi
if $wants_cudnn && ! install_into_deps "$cudnn_requirement"; then
  say "Going on without it: 'hastu lab ladder' will have no cuDNN to compare with."
fi
if $wants_llvm; then
  say "Installing ${llvm_packages[*]} into build/llvm"
  micromamba create --quiet --yes --prefix "$PWD/build/llvm" --channel conda-forge "${llvm_packages[@]}" >&2
fi
if $wants_nccl && ! install_nccl; then
  say "Going on without it: this build will not train on several GPUs."
fi
if $wants_arrow; then install_into_deps "$arrow_requirement"; fi
if $wants_sass; then install_into_deps "${sass_requirements[@]}"; fi
if ((${#requirements[@]} > 0)); then install_into_venv "${requirements[@]}"; fi
