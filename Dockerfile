# Targets: operator, trainer (CPU), trainer-cuda, and plain (the trainer's dependencies with nothing of Trainyard).
# The code is always the last layer, so a change to it rebuilds and moves only that.

# Any Debian-like image with Python 3.11, its venv module and CA certificates.
ARG BASE_IMAGE=docker.io/library/python:3.11-slim-bookworm

# Stands in for a folder that holds the CPU wheel of torch: --build-context wheels=FOLDER
FROM scratch AS wheels
COPY requirements/torch-cpu.txt /

# A pod cannot write bytecode, so what is not compiled here is compiled at every start. pip compiles what it installs.
FROM ${BASE_IMAGE} AS python
RUN python3 -m compileall -q -j 0 -x '/(tests?|site-packages)/' \
      "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
 && python3 -m venv /opt/venv \
 && printf '%s\n' '[global]' 'cert = /etc/ssl/certs/ca-certificates.crt' 'no-cache-dir = true' \
      'disable-pip-version-check = true' >/opt/venv/pip.conf
ENV PATH=/opt/venv/bin:$PATH

FROM python AS build-dependencies
COPY requirements/build.txt /opt/requirements/
RUN pip install --no-deps -r /opt/requirements/build.txt

FROM python AS operator-dependencies
COPY requirements/operator.txt /opt/requirements/
RUN pip install --no-deps -r /opt/requirements/operator.txt

FROM python AS plain
COPY hack/install-torch requirements/torch-cpu.txt /opt/requirements/
RUN --mount=type=bind,from=wheels,target=/mnt \
    PIP_FIND_LINKS=/mnt sh /opt/requirements/install-torch /opt/requirements/torch-cpu.txt
COPY requirements/trainer.txt requirements/fbgemm-cpu.txt /opt/requirements/
RUN pip install --no-deps -r /opt/requirements/trainer.txt -r /opt/requirements/fbgemm-cpu.txt

# torch's wheels bring the CUDA libraries; the node's container runtime brings the driver.
FROM python AS cuda-dependencies
# Triton compiles a small C module at its first use.
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev && rm -rf /var/lib/apt/lists/*
COPY requirements/torch-cuda.txt /opt/requirements/
RUN pip install --no-deps -r /opt/requirements/torch-cuda.txt
COPY requirements/trainer.txt /opt/requirements/
RUN pip install --no-deps -r /opt/requirements/trainer.txt
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility LD_LIBRARY_PATH=/usr/local/nvidia/lib64

# The README is left out so that editing it rebuilds nothing.
FROM build-dependencies AS package
COPY . /src
RUN cd /src && touch README.md && hatchling build --target wheel && pip install --no-deps --root /package dist/*.whl

FROM operator-dependencies AS operator
COPY --from=package /package/opt/venv /opt/venv
# Each TLS connection has a buffer of 256 KiB, mostly untouched. Left to itself, glibc soon moves blocks of that size
# into its heap, where they leave holes that fill page by page and are never given back.
ENV MALLOC_MMAP_THRESHOLD_=131072
USER 65532:65532
ENTRYPOINT ["trainyard-operator"]

FROM cuda-dependencies AS trainer-cuda
COPY --from=package /package/opt/venv /opt/venv
USER 65532:65532

FROM plain AS trainer
COPY --from=package /package/opt/venv /opt/venv
USER 65532:65532
