# The files are copied in, not mounted: a clone made with umask 077, or SELinux, would hide them.
FROM prom/prometheus:v3.5.0
COPY --chown=65534 prometheus.compose.yml alerts.yml /etc/prometheus/
