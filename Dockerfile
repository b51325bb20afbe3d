FROM python:3.11.13-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY balancer balancer
COPY loadgen loadgen
COPY services services
COPY clients clients
COPY src src
RUN python -m venv /opt/zonemesh
RUN /opt/zonemesh/bin/python -m pip install --no-cache-dir .
# COPY would keep the mode that the clone's umask gave.
RUN install -m 644 loadgen/bots.py /opt/zonemesh/bots.py

FROM python:3.11.13-slim-bookworm
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --create-home zonemesh \
 && install -d -o zonemesh /var/cache/zonemesh /secrets/cluster /secrets/token /secrets/grafana
COPY --from=build /opt/zonemesh /opt/zonemesh
ENV PATH=/opt/zonemesh/bin:/usr/local/bin:/usr/bin:/bin \
    NUMBA_CACHE_DIR=/var/cache/zonemesh \
    PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/zonemesh
CMD ["zonemesh", "--help"]
