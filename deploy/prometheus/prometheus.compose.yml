# For docker-compose.yml: prometheus.yml, with the balancer under its service name.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: zonemesh
    # The balancer lists every process. While it is down, Prometheus keeps the last list.
    http_sd_configs:
      - url: http://balancer:8000/v1/targets
        refresh_interval: 5s
