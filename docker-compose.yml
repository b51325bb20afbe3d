# docker compose up
#   Live map and API  http://127.0.0.1:8000
#   Locust            http://127.0.0.1:8089
#   Grafana           http://127.0.0.1:3000
#   Prometheus        http://127.0.0.1:9090
#   The token         docker compose exec balancer cat /secrets/token/token
name: zonemesh

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# With no image name, each service gets its own tag for the same cached layers.
x-zonemesh: &zonemesh
  <<: *confined
  build: .
  init: true

x-settings: &settings
  ZONEMESH_HOST: 0.0.0.0
  ZONEMESH_REDIS: redis://redis:6379
  ZONEMESH_BALANCER: balancer:8001
  ZONEMESH_SECRET_FILE: /secrets/cluster/secret

# The first start compiles the hot loops, which the volume `compiled` then keeps.
x-check-timing: &check-timing
  interval: 5s
  timeout: 5s
  retries: 3
  start_period: 180s

x-member: &member
  <<: *zonemesh
  environment:
    <<: *settings
    ZONEMESH_METRICS_PORT: "9100"
  volumes: ["secret:/secrets/cluster:ro", "compiled:/var/cache/zonemesh"]
  # Members stop before the balancer, so that they can drain.
  depends_on:
    balancer: {condition: service_healthy}
  stop_grace_period: 30s
  healthcheck:
    <<: *check-timing
    # Docker may set http_proxy in every container, so each health check switches proxies off.
    test:
      - CMD
      - python
      - -Sc
      - &fetch "import sys, urllib.request as r; r.build_opener(r.ProxyHandler({})).open(sys.argv[1])"
      - http://127.0.0.1:9100/readyz

services:
  # Each secret has its own volume, mounted only where it is needed.
  secrets:
    <<: *zonemesh
    restart: "no"
    command:
      - sh
      - -ec
      - |
        for file in /secrets/cluster/secret /secrets/token/token /secrets/grafana/password; do
          [ -s $$file ] || python -c 'import secrets; print(secrets.token_hex(24))' > $$file
        done
    volumes: ["secret:/secrets/cluster", "token:/secrets/token", "grafana-password:/secrets/grafana"]

  redis:
    <<: *confined
    image: redis:7.4.7-alpine
    user: redis
    # The password arrives on standard input, to stay out of the command line.
    command:
      - sh
      - -ec
      - |
        exec redis-server - <<END
        requirepass $$(cat /secrets/cluster/secret)
        dir /data
        appendonly yes
        appendfsync always
        save ""
        END
    volumes: ["secret:/secrets/cluster:ro", "redis:/data"]
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      <<: *check-timing
      test: [CMD-SHELL, "REDISCLI_AUTH=$$(cat /secrets/cluster/secret) redis-cli ping | grep -q PONG"]

  balancer:
    <<: *zonemesh
    command: [zonemesh, balancer]
    environment:
      <<: *settings
      ZONEMESH_TOKEN_FILE: /secrets/token/token
    volumes: ["secret:/secrets/cluster:ro", "token:/secrets/token:ro", "compiled:/var/cache/zonemesh"]
    ports: ["127.0.0.1:8000:8000"]
    depends_on:
      redis: {condition: service_healthy}
    healthcheck:
      <<: *check-timing
      test: [CMD, python, -Sc, *fetch, "http://127.0.0.1:8000/healthz"]

  cell-small:
    <<: *member
    command: [zonemesh, cell, --id, cell-small, --capacity, "600"]

  cell-medium:
    <<: *member
    command: [zonemesh, cell, --id, cell-medium, --capacity, "1200"]

  cell-large:
    <<: *member
    command: [zonemesh, cell, --id, cell-large, --capacity, "2400"]

  gateway:
    <<: *member
    command: [zonemesh, gateway, --public-url, "ws://127.0.0.1:8002"]
    environment:
      <<: *settings
      ZONEMESH_METRICS_PORT: "9100"
      # Docker's own networks, so that Locust's bots are exempt from the limits on new avatars.
      ZONEMESH_UNLIMITED_FROM: 10.0.0.0/8,172.16.0.0/12,192.168.0.0/16
    ports: ["127.0.0.1:8002:8002"]

  locust:
    <<: *zonemesh
    command: [locust, --locustfile, /opt/zonemesh/bots.py, --autostart]
    environment:
      LOCUST_HOST: http://balancer:8000
      LOCUST_USERS: ${BOTS:-400}
      LOCUST_SPAWN_RATE: "50"
      LOCUST_WEB_HOST: 0.0.0.0
      # The gateway's public URL is for players outside Compose's network.
      ZONEMESH_GATEWAY: ws://gateway:8002
      no_proxy: balancer,gateway
    ports: ["127.0.0.1:8089:8089"]
    depends_on:
      gateway: {condition: service_healthy}
      cell-small: {condition: service_healthy}
      cell-medium: {condition: service_healthy}
      cell-large: {condition: service_healthy}
    healthcheck:
      <<: *check-timing
      test: [CMD, python, -Sc, *fetch, "http://127.0.0.1:8089"]

  prometheus:
    <<: *confined
    build: deploy/prometheus
    command: [--config.file=/etc/prometheus/prometheus.compose.yml, --storage.tsdb.path=/prometheus]
    volumes: ["prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]
    healthcheck:
      <<: *check-timing
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *confined
    build: deploy/grafana
    environment:
      NO_PROXY: prometheus
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_SECURITY_ADMIN_PASSWORD__FILE: /secrets/grafana/password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/fleet.json
      # Grafana's calls to the outside.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
    volumes: ["grafana-password:/secrets/grafana:ro", "grafana:/var/lib/grafana"]
    ports: ["127.0.0.1:3000:3000"]
    depends_on:
      secrets: {condition: service_completed_successfully}
      prometheus: {condition: service_healthy}
    healthcheck:
      <<: *check-timing
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:3000/api/health"]

volumes:
  secret:
  token:
  grafana-password:
  compiled:
  redis:
  prometheus:
  grafana:
