# docker build --file docker/Dockerfile --target cpu --tag gauge3d:cpu .
# docker build --file docker/Dockerfile --target cuda --tag gauge3d:cuda .

# Any image of Debian or Ubuntu whose `python3` is 3.11 or later and has `venv`.
ARG BASE=python:3.12-slim-bookworm

FROM $BASE AS base
ENV PATH=/opt/gauge3d/bin:$PATH \
    PIP_NO_CACHE_DIR=1 \
    PYTHONUNBUFFERED=1 \
    NUMBA_CACHE_DIR=/var/cache/gauge3d \
    GAUGE3D_DATA_DIR=/data \
    GAUGE3D_HOST=0.0.0.0
# Redis is for a container that runs alone. Debian keeps only the latest version of a package, so it has no pin.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends redis-server tini \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv /opt/gauge3d \
    && useradd --uid 10001 --no-log-init --create-home gauge3d \
    && install -d -o gauge3d -g gauge3d -m 700 /data /store /var/cache/gauge3d
WORKDIR /data
EXPOSE 8000
# This checks `serve`. A container that runs `worker` uses `python -m gauge3d_workers.health`.
HEALTHCHECK --interval=15s --timeout=10s --start-period=10m CMD ["python", "-m", "gauge3d_service.health"]
ENTRYPOINT ["tini", "--", "gauge3d"]
CMD ["serve"]

# The CUDA libraries come as wheels, and the driver from the host. No GPU is at hand in a build, so its kernels are
# compiled when a worker starts.
FROM base AS cuda
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN --mount=type=bind,target=/src pip install --constraint /src/constraints.txt "/src[cuda]" \
    && python -m gauge3d.compiling
USER 10001

FROM base AS cpu
# `--build-arg EXTRAS=torch` adds the QR solver and the paper's network, and several GB unless PIP_EXTRA_INDEX_URL
# names an index with PyTorch's CPU builds.
ARG EXTRAS
ARG PIP_EXTRA_INDEX_URL
ENV GAUGE3D_DEVICE=cpu
RUN --mount=type=bind,target=/src pip install --constraint /src/constraints.txt "/src${EXTRAS:+[$EXTRAS]}" \
    && python -m gauge3d.compiling
USER 10001
