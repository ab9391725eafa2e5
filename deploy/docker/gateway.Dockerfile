# The gateway, with no torch. Build it from the repository's root.
FROM python:3.14.8-slim-trixie

COPY pyproject.toml README.md /source/
COPY service /source/service
COPY model_repo /source/model_repo
# A new volume takes the owner of the folder that it is mounted on.
RUN pip install --no-cache-dir /source \
    && useradd --uid 1000 --create-home barcast \
    && install -d -o 1000 -g 1000 /data /models

# On this host the gateway refuses to start without BARCAST_API_KEY.
ENV BARCAST_HOST=0.0.0.0 BARCAST_DATA_DIR=/data BARCAST_REPO=/models
USER 1000:1000
EXPOSE 8000 50051
CMD ["barcast", "serve"]
