# A front for CMake. Each target first installs what it lacks (on Debian and Ubuntu).
#
#   make demo    train on the built-in synthetic log and recommend, on the GPU if there is one
#   make test    build and run the tests, the PyTorch package's too, and the GPU's if there is one
#   make cpu     build/cpu/hastu, which needs no CUDA toolkit
#   make cuda    build/cuda/hastu, for both devices; HASTU_ARCHS=80 makes it A100-only
#   make gpu-suite  run every GPU test and benchmark into build/gpu-suite.json; ARGS adds options
#   make parquet install Apache Arrow, with which later builds read Parquet logs
#   make mpi     install Open MPI unless there is an MPI, with which later builds train on many ranks
#   make clean   remove build/
#
# JOBS=N sets how many compilers run at once, and CMAKE_ARGS passes more options to CMake.

.PHONY: cpu cuda parquet mpi demo test gpu-suite clean
.NOTPARALLEL:

cpu:
	@scripts/build.sh cpu

cuda:
	@HASTU_ARCHS="$${HASTU_ARCHS:-auto}" scripts/build.sh cuda

parquet:
	@scripts/install_dependencies.sh parquet

mpi:
	@scripts/install_dependencies.sh mpi

demo:
	@scripts/demo.sh

test:
	@device=$$(scripts/choose_device.sh) && scripts/build.sh "$$device" tests python && \
	  ctest --test-dir "build/$$device" --output-on-failure --no-tests=error

gpu-suite:
	@scripts/gpu_suite.sh $(ARGS)

clean:
	rm -rf build
