# The files are copied in, not mounted: a clone made with umask 077, or SELinux, would hide them.
FROM grafana/grafana:12.1.1
COPY --chown=472 provisioning /etc/grafana/provisioning
COPY --chown=472 dashboards /etc/grafana/dashboards
