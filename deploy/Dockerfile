# Build from the repository's root: docker build -f deploy/Dockerfile -t oddlane .
FROM python:3.12-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY tracking tracking
COPY detectors detectors
COPY streams streams
COPY oddlane oddlane
RUN python -m venv /opt/oddlane && /opt/oddlane/bin/pip install --no-cache-dir .

FROM python:3.12-slim
COPY --from=build /opt/oddlane /opt/oddlane
RUN useradd --uid 10001 --home-dir /var/lib/oddlane --create-home oddlane
ENV PATH=/opt/oddlane/bin:$PATH \
    NUMBA_CACHE_DIR=/var/lib/oddlane/cache/numba \
    HF_HOME=/var/lib/oddlane/cache/models \
    ODDLANE_STORAGE__FOLDER=/var/lib/oddlane \
    ODDLANE_METRICS__HOST=0.0.0.0 \
    ODDLANE_METRICS_PORT=9470
USER 10001
WORKDIR /var/lib/oddlane
VOLUME /var/lib/oddlane
HEALTHCHECK --start-period=2m \
    CMD ["python", "-c", "import urllib.request as web; web.urlopen('http://127.0.0.1:9470/health')"]
ENTRYPOINT ["oddlane"]
