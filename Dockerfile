# The hastu command and its Python package. See docs/install.md.
ARG DEVICE=cpu

FROM ubuntu:22.04 AS builder-cpu
FROM nvidia/cuda:13.0.1-devel-ubuntu22.04 AS builder-cuda

FROM builder-${DEVICE} AS builder
ARG DEVICE
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update && apt-get install --yes --no-install-recommends python3-dev python3-venv
COPY . /hastu
RUN /hastu/scripts/build_wheels.sh --out /dist "$DEVICE"

FROM python:3.10-slim
ARG DEVICE
RUN --mount=from=builder,source=/dist,target=/dist \
    extras=$([ "$DEVICE" = cuda ] && echo parquet,cuda13 || echo parquet) && \
    pip install --no-cache-dir "$(echo /dist/*/*.whl)[$extras]"
WORKDIR /data
ENTRYPOINT ["hastu"]
