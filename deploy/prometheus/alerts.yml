# docs/observing.md says what to do about each alert. alerts.test.yml tests them with promtool.
groups:
  - name: zonemesh-faults
    rules:
      - alert: ZonemeshNoLeader
        expr: absent(zonemesh_leader == 1)
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: No balancer leads, so a dead cell server would not be replaced.

      - alert: ZonemeshNoCellServer
        expr: zonemesh_epoch unless on () zonemesh_server_capacity
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: The leader has no live cell server.

      - alert: ZonemeshNoGateway
        expr: absent(zonemesh_players)
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: No gateway is running, so nobody can play.

      - alert: ZonemeshRedisUnreachable
        expr: count(zonemesh_redis_up == 0)
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} processes cannot reach Redis; joins, handoffs and checkpoints wait."

      - alert: ZonemeshRedisCameBackEmpty
        expr: sum(increase(zonemesh_redis_resets_total[30m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Redis lost data, and with it some or all of the state of absent players.

      - alert: ZonemeshProcessDown
        expr: up{job="zonemesh"} == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.role }} at {{ $labels.instance }} does not answer."

      - alert: ZonemeshCellServerDied
        expr: sum(increase(zonemesh_server_deaths_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A cell server was fenced as dead in the last ten minutes.

      - alert: ZonemeshAvatarSetAside
        expr: zonemesh_set_aside_avatars > 0
        labels: {severity: warning}
        annotations:
          summary: "The game fails on {{ $value }} avatars, which stay out of play until released."

      - alert: ZonemeshGiftSetAside
        expr: zonemesh_set_aside_gifts > 0
        labels: {severity: warning}
        annotations:
          summary: "The game fails on {{ $value }} gifts or messages, which wait until released."

      - alert: ZonemeshGameFailing
        expr: rate(zonemesh_game_errors_total[1m]) > 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The game's code keeps raising errors on {{ $labels.server }}."

      - alert: ZonemeshMemberRefused
        expr: sum(increase(zonemesh_refused_members_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A cell server or gateway of another build or Redis database was refused.

      - alert: ZonemeshCutOffFromLeader
        expr: zonemesh_balancer_up == 0 and on () zonemesh_leader == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the leader, and follows an old plan."

      - alert: ZonemeshCellServerUnreachable
        expr: zonemesh_unreachable_servers > 0
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach {{ $value }} of the cell servers."

      - alert: ZonemeshHandoffsStuck
        expr: zonemesh_handoffs_waiting > 0 unless on (server) rate(zonemesh_handoffs_total[30s]) > 0
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.server }} has {{ $value }} handoffs waiting, and completes none."

      - alert: ZonemeshDrainStuck
        expr: zonemesh_server_state{state="draining"} and on (server) zonemesh_server_avatars > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.server }} is draining but still has avatars."

      - alert: ZonemeshStrategyFailing
        expr: sum(increase(zonemesh_plans_total{result="failed"}[2m])) > 2
        labels: {severity: warning}
        annotations:
          summary: The strategy keeps failing, so load is not being balanced.

  - name: zonemesh-load
    rules:
      - alert: ZonemeshTicksOverrun
        expr: rate(zonemesh_tick_overruns_total[1m]) / rate(zonemesh_tick_seconds_count[1m]) > 0.1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the ticks on {{ $labels.server }} overrun."

      - alert: ZonemeshServerOverloaded
        expr: avg_over_time(zonemesh_server_utilisation[1m]) > 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.server }} is at {{ $value | humanizePercentage }} of its capacity."

      - alert: ZonemeshFleetNearlyFull
        expr: >-
          sum(zonemesh_server_utilisation * zonemesh_server_capacity)
          / sum(zonemesh_server_capacity) > 0.85
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The fleet is at {{ $value | humanizePercentage }} of its capacity."

      - alert: ZonemeshCellOversized
        expr: zonemesh_oversized_cells > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of the cells alone exceed the largest server; no plan can help."

      - alert: ZonemeshGatewayNearlyFull
        expr: zonemesh_players / zonemesh_player_limit > 0.9
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is at {{ $value | humanizePercentage }} of its player limit."

      - alert: ZonemeshJoinsRefused
        expr: >-
          sum(rate(zonemesh_joins_total{result="refused"}[2m]))
          / sum(rate(zonemesh_joins_total[2m])) > 0.1
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of joins are refused."

      - alert: ZonemeshSlowClientsCutOff
        expr: increase(zonemesh_disconnects_total{reason="too_slow"}[5m]) > 20
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is cutting off many players who stopped reading."
