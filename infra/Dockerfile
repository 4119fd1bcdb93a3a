# Spillover with Java and its jars, so that it fetches nothing when it runs.
#   docker build --file infra/Dockerfile --tag spillover .
FROM python:3.11-slim-bookworm

# KubeRay's probes call wget, and Spark's scripts call ps. Debian keeps no old versions to pin.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 openjdk-17-jre-headless procps wget \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/spillover
COPY . .
ENV SPILLOVER_JARS=/opt/spillover/jars
RUN pip install --no-cache-dir --constraint constraints.txt . \
    && python -m spillover_jobs.jars --s3 \
    && useradd --create-home --uid 1000 spillover

USER 1000
WORKDIR /home/spillover
CMD ["spillover", "--help"]
