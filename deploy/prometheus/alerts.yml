# Each alert's description says what to do. alerts.test.yml tests them with promtool.
groups:
  - name: zonemesh-faults
    rules:
      - alert: ZonemeshNoLeader
        expr: absent(zonemesh_leader == 1)
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: No balancer leads, so a dead cell server would not be replaced.
          description: "Start a balancer. If one runs, it cannot reach Redis."

      - alert: ZonemeshNoCellServer
        expr: zonemesh_epoch unless on () zonemesh_server_capacity
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: The leader has no live cell server.
          description: "Start some. If some run, their logs say why they were not admitted."

      - alert: ZonemeshNoGateway
        expr: absent(zonemesh_players)
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: No gateway is running, so nobody can play.
          description: "Start one. Players resume with their tokens."

      - alert: ZonemeshRedisUnreachable
        expr: count(zonemesh_redis_up == 0)
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} processes cannot reach Redis; joins, handoffs and checkpoints wait."
          description: "Bring Redis back on its data. Until then kill no cell server: nothing is being saved."

      - alert: ZonemeshRedisCameBackEmpty
        expr: sum(increase(zonemesh_redis_resets_total[30m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Redis lost data, and with it some or all of the state of absent players.
          description: "docs/guarantees.md says what was lost. Check Redis's volume. Never put an old copy under a running cluster."

      - alert: ZonemeshProcessDown
        expr: up{job="zonemesh"} == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.role }} at {{ $labels.instance }} does not answer."
          description: "Read its log. If it runs, check its --advertise and --metrics-port."

      - alert: ZonemeshCellServerDied
        expr: sum(increase(zonemesh_server_deaths_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A cell server was fenced as dead in the last ten minutes.
          description: "Its players have moved on. GET /v1/history names it; look for a crash or a paused machine."

      - alert: ZonemeshAvatarSetAside
        expr: zonemesh_set_aside_avatars > 0
        labels: {severity: warning}
        annotations:
          summary: "The game fails on {{ $value }} avatars, which stay out of play until released."
          description: "The cell server's log has the id and the traceback. Fix the game, then release it."

      - alert: ZonemeshGiftSetAside
        expr: zonemesh_set_aside_gifts > 0
        labels: {severity: warning}
        annotations:
          summary: "The game fails on {{ $value }} gifts or messages, which wait until released."
          description: "The cell server's log has the id and the traceback. Fix the game, then release it."

      - alert: ZonemeshGameFailing
        expr: rate(zonemesh_game_errors_total[1m]) > 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The game's code keeps raising errors on {{ $labels.server }}."
          description: "The cell server's log has the traceback. Roll back or fix the game."

      - alert: ZonemeshMemberRefused
        expr: sum(increase(zonemesh_refused_members_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A cell server or gateway of another build or Redis database was refused.
          description: "Its log names the difference."

      - alert: ZonemeshCutOffFromLeader
        expr: zonemesh_balancer_up == 0 and on () zonemesh_leader == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the leader, and follows an old plan."
          description: "Check its --balancer, and each balancer's --advertise."

      - alert: ZonemeshCellServerUnreachable
        expr: zonemesh_unreachable_servers > 0
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach {{ $value }} of the cell servers."
          description: "Check the address in GET /v1/servers, and firewalls."

      - alert: ZonemeshHandoffsStuck
        expr: zonemesh_handoffs_waiting > 0 unless on (server) rate(zonemesh_handoffs_total[30s]) > 0
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.server }} has {{ $value }} handoffs waiting, and completes none."
          description: "Redis is away or slow. It syncs every write, so check its disk."

      - alert: ZonemeshDrainStuck
        expr: zonemesh_server_state{state="draining"} and on (server) zonemesh_server_avatars > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.server }} is draining but still has avatars."
          description: "Check Redis, and that other servers are active."

      - alert: ZonemeshStrategyFailing
        expr: sum(increase(zonemesh_plans_total{result="failed"}[2m])) > 2
        labels: {severity: warning}
        annotations:
          summary: The strategy keeps failing, so load is not being balanced.
          description: "GET /v1/history gives the error. Swap the strategy."

  - name: zonemesh-load
    rules:
      - alert: ZonemeshTicksOverrun
        expr: rate(zonemesh_tick_overruns_total[1m]) / rate(zonemesh_tick_seconds_count[1m]) > 0.1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the ticks on {{ $labels.server }} overrun."
          description: "Add servers, give each a core, and use --capacity auto."

      - alert: ZonemeshServerOverloaded
        expr: avg_over_time(zonemesh_server_utilisation[1m]) > 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.server }} is at {{ $value | humanizePercentage }} of its capacity."
          description: "Add servers or, if the fleet has room, lower tolerance."

      - alert: ZonemeshFleetNearlyFull
        expr: >-
          sum(zonemesh_server_utilisation * zonemesh_server_capacity)
          / sum(zonemesh_server_capacity) > 0.85
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The fleet is at {{ $value | humanizePercentage }} of its capacity."
          description: "Add cell servers."

      - alert: ZonemeshCellOversized
        expr: zonemesh_oversized_cells > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of the cells alone exceed the largest server; no plan can help."
          description: "Add a larger server, and use smaller cells in the next world."

      - alert: ZonemeshGatewayNearlyFull
        expr: zonemesh_players / zonemesh_player_limit > 0.9
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is at {{ $value | humanizePercentage }} of its player limit."
          description: "Add a gateway, or raise the limit."

      - alert: ZonemeshJoinsRefused
        expr: >-
          sum(rate(zonemesh_joins_total{result="refused"}[2m]))
          / sum(rate(zonemesh_joins_total[2m])) > 0.1
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of joins are refused."
          description: "Look for a full gateway, failing logins, or a proxy that is not named in --trusted-proxy."

      - alert: ZonemeshSlowClientsCutOff
        expr: increase(zonemesh_disconnects_total{reason="too_slow"}[5m]) > 20
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is cutting off many players who stopped reading."
          description: "Check its bandwidth and proxy. A lower --view-limit makes frames smaller."
