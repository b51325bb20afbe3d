apiVersion: 1
providers:
  - name: Zonemesh
    folder: Zonemesh
    type: file
    options:
      path: /etc/grafana/dashboards
