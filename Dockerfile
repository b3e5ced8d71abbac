# Retentive with its encoder and compiled loops, so that it starts with no network. See docs/operations.md.
#   docker build -t retentive .
#   docker build -t retentive:gpu --build-arg FLAVOUR=gpu .
FROM python:3.11-slim-bookworm

# cpu or gpu
ARG FLAVOUR=cpu
# With gpu: no leaves out vLLM, which takes several GB.
ARG VLLM=yes
ARG MODEL=sentence-transformers/all-MiniLM-L6-v2

ENV PATH=/opt/retentive/bin:$PATH \
    HOME=/home/retentive \
    PIP_NO_CACHE_DIR=1 \
    PIP_DISABLE_PIP_VERSION_CHECK=1 \
    PYTHONUNBUFFERED=1 \
    RAY_USAGE_STATS_ENABLED=0 \
    HF_HUB_DISABLE_TELEMETRY=1 \
    RETENTIVE_DATA_DIR=/data

# KubeRay's probes run wget. vLLM compiles kernels as it starts.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends wget \
    && if [ "$FLAVOUR-$VLLM" = gpu-yes ]; then apt-get install --yes --no-install-recommends gcc libc6-dev; fi \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home retentive \
    && install --directory --owner retentive --mode 700 /data

COPY requirements/*.lock /opt/requirements/
# PyPI's torch is the CUDA build.
RUN python -m venv /opt/retentive \
    && if [ "$FLAVOUR" = cpu ]; then \
        pip install --no-deps --constraint /opt/requirements/cpu.lock --index-url https://download.pytorch.org/whl/cpu torch; \
    elif [ "$VLLM" = yes ]; then \
        python -m venv /opt/retentive-vllm \
        && /opt/retentive-vllm/bin/pip install --no-deps --requirement /opt/requirements/vllm.lock; \
    fi

# As a constraint, the lock pins every version and brings none of the tools for development.
RUN --mount=target=/source pip install --constraint "/opt/requirements/$FLAVOUR.lock" "/source[$FLAVOUR]"

USER 10001
WORKDIR /home/retentive
ENV RETENTIVE_MODEL=$MODEL
# Without the first file, Ray probes cloud metadata addresses. Converting a model for the GPU needs no GPU.
RUN echo '{}' > ray_bootstrap_config.yaml \
    && HF_HOME=/tmp/hub RETENTIVE_DEVICE=$([ "$FLAVOUR" = gpu ] && echo cuda || echo cpu) python -c \
        'from serve_app.encoding.model import prepare_model; from serve_app.settings import load_settings; prepare_model(load_settings())' \
    && rm -rf /tmp/hub \
    && python -c 'import serve_app.shard.service'

EXPOSE 8420
HEALTHCHECK --interval=10s --timeout=5s --start-period=180s \
    CMD ["wget", "--quiet", "--no-proxy", "--output-document=/dev/null", "http://127.0.0.1:8420/health/ready"]
CMD ["retentive", "up", "--host", "0.0.0.0"]
