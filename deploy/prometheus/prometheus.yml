# For `zonemesh up` on its default port:
#   prometheus --config.file=deploy/prometheus/prometheus.yml --web.listen-address=127.0.0.1:9090
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: zonemesh
    # The balancer lists every process. While it is down, Prometheus keeps the last list.
    http_sd_configs:
      - url: http://127.0.0.1:8000/v1/targets
        refresh_interval: 5s
