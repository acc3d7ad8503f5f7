# One image for the scheduler, the workers and the command, so that their versions always agree.
#   docker build -f deploy/Dockerfile -t srgauge:0.1.0 .
FROM python:3.13-slim

COPY pyproject.toml README.md /source/
COPY pipeline /source/pipeline
RUN pip install --no-cache-dir "/source[s3]" && useradd --uid 10001 --create-home srgauge

ENV SRGAUGE_CACHE_DIR=/tmp/srgauge
USER 10001
WORKDIR /home/srgauge
CMD ["srgauge", "--help"]
