# Triton with barcast and torch in its Python backend. It also exports, trains and back-tests.
# Build it from the repository's root.
FROM nvcr.io/nvidia/tritonserver:26.12-py3

USER root
# torch.compile needs a compiler and Python's headers, and lightgbm needs libgomp1.
RUN apt-get update \
    && apt-get install -y --no-install-recommends curl g++ libgomp1 python3-dev python3-venv \
    && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv /opt/barcast \
    && /opt/barcast/bin/pip install --no-cache-dir torch==2.13.0

COPY pyproject.toml README.md /source/
COPY service /source/service
COPY model_repo /source/model_repo
# A new volume takes the owner of the folder that it is mounted on.
RUN /opt/barcast/bin/pip install --no-cache-dir "/source[train]" \
    && install -d -o 1000 -g 1000 /models /exported /cache

# The Python backend takes its packages from the first python3 on PATH.
ENV PATH=/opt/barcast/bin:$PATH
ENV HOME=/cache TORCHINDUCTOR_CACHE_DIR=/cache/inductor BARCAST_REPO=/models
USER 1000:1000
EXPOSE 8000 8001 8002
# Without the last two flags, one model that fails to load would take the others out of service.
CMD ["tritonserver", "--model-repository=/exported", "--disable-auto-complete-config", \
     "--model-control-mode=poll", "--repository-poll-secs=5", \
     "--exit-on-error=false", "--strict-readiness=false"]
