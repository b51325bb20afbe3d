# promtool test rules deploy/prometheus/alerts.test.yml
#
# Each case lists all that fires, so it also shows that the other alerts stay quiet.
rule_files: [alerts.yml]
evaluation_interval: 10s

tests:
  - name: a healthy cluster, through a change of leader and a short spike, fires nothing
    interval: 10s
    input_series:
      - {series: 'zonemesh_leader{instance="a"}', values: 1x29 stale}
      - {series: 'zonemesh_leader{instance="b"}', values: 0x30 1x30}
      - &gateway {series: 'zonemesh_players{instance="g"}', values: 95x60}
      - {series: 'zonemesh_player_limit{instance="g"}', values: 1000x60}
      - {series: zonemesh_epoch, values: 1+1x60}
      - {series: 'zonemesh_server_capacity{server="a"}', values: 400x60}
      - {series: 'zonemesh_server_utilisation{server="a"}', values: 0.7x25 1.4x5 0.7x30}
      - {series: 'zonemesh_handoffs_waiting{server="a"}', values: 3x60}
      - {series: 'zonemesh_handoffs_total{server="a",kind="walked"}', values: 0+40x60}
      - {series: 'zonemesh_handoffs_total{server="a",kind="forced"}', values: 0x60}
      - {series: 'zonemesh_tick_overruns_total{server="a"}', values: 0+1x60}
      - {series: 'zonemesh_tick_seconds_count{server="a"}', values: 0+100x60}
      - {series: 'zonemesh_plans_total{result="failed"}', values: 0x25 1x35}
      - {series: 'zonemesh_joins_total{result="joined"}', values: 0+100x60}
      - {series: 'zonemesh_joins_total{result="refused"}', values: 0+1x60}
      - {series: 'zonemesh_redis_up{instance="a"}', values: 1x29 0 1x30}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[10m])', eval_time: 10m, exp_samples: []}

  - name: nothing is running
    interval: 10s
    input_series:
      - {series: 'up{job="zonemesh",role="balancer",instance="a"}', values: 0x60}
      - {series: 'up{job="another",instance="z"}', values: 0x60}
      - {series: 'zonemesh_balancer_up{instance="c"}', values: 0x60}
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="ZonemeshNoLeader"}', value: 1}
          - {labels: '{alertname="ZonemeshNoGateway"}', value: 1}
          - {labels: '{alertname="ZonemeshProcessDown"}', value: 1}
    alert_rule_test:
      - alertname: ZonemeshProcessDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, job: zonemesh, role: balancer, instance: a}
            exp_annotations:
              summary: The balancer at a does not answer.
              description: Read its log. If it runs, check its --advertise and --metrics-port.

  - name: the only cell server dies, and is replaced
    interval: 10s
    input_series:
      - &leader {series: zonemesh_leader, values: 1x90}
      - {series: zonemesh_players, values: 5x90}
      - {series: zonemesh_epoch, values: 3x90}
      - {series: 'zonemesh_server_capacity{server="a"}', values: 400x5 stale _x12 400x70}
      - {series: zonemesh_server_deaths_total, values: 0x5 1x85}
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="ZonemeshCellServerDied"}', value: 1}
          - {labels: '{alertname="ZonemeshNoCellServer"}', value: 1}
      - {expr: *firing, eval_time: 12m, exp_samples: []}

  - name: Redis stops, then comes back empty
    interval: 10s
    input_series:
      - *leader
      - *gateway
      - {series: 'zonemesh_redis_up{instance="a"}', values: 0x17 1x40}
      - {series: 'zonemesh_handoffs_waiting{server="a"}', values: 4x17 0x40}
      - {series: 'zonemesh_handoffs_total{server="a",kind="walked"}', values: 70x60}
      - {series: zonemesh_redis_resets_total, values: 0x17 1x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="ZonemeshRedisUnreachable"}', value: 1}
          - {labels: '{alertname="ZonemeshHandoffsStuck"}', value: 1}
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="ZonemeshRedisCameBackEmpty"}', value: 1}

  - name: a faulty build is rolled out
    interval: 10s
    input_series:
      - *leader
      - *gateway
      - {series: zonemesh_set_aside_avatars, values: 0 1x17 0x70}
      - {series: zonemesh_set_aside_gifts, values: 0 2x17 0x70}
      - {series: 'zonemesh_game_errors_total{server="a"}', values: 0+100x18 1800x70}
      - {series: zonemesh_refused_members_total, values: 0 1x88}
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="ZonemeshAvatarSetAside"}', value: 1}
          - {labels: '{alertname="ZonemeshGiftSetAside"}', value: 1}
          - {labels: '{alertname="ZonemeshGameFailing"}', value: 1}
          - {labels: '{alertname="ZonemeshMemberRefused"}', value: 1}
      - {expr: *firing, eval_time: 12m, exp_samples: []}

  - name: links are cut while a server drains
    interval: 10s
    input_series:
      - *leader
      - *gateway
      - {series: 'zonemesh_balancer_up{instance="c"}', values: 0x60}
      - {series: 'zonemesh_unreachable_servers{instance="g"}', values: 1x60}
      - {series: 'zonemesh_server_state{server="a",state="draining"}', values: 1x60}
      - {series: 'zonemesh_server_avatars{server="a"}', values: 12x60}
      - {series: 'zonemesh_server_state{server="b",state="draining"}', values: 1x60}
      - {series: 'zonemesh_server_avatars{server="b"}', values: 0x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="ZonemeshCutOffFromLeader"}', value: 1}
          - {labels: '{alertname="ZonemeshCellServerUnreachable"}', value: 1}
          - {labels: '{alertname="ZonemeshDrainStuck"}', value: 1}

  - name: a failing strategy leaves one server overloaded in a roomy fleet
    interval: 10s
    input_series:
      - *leader
      - *gateway
      - {series: 'zonemesh_plans_total{result="failed"}', values: 0+2x60}
      - {series: 'zonemesh_server_capacity{server="a"}', values: 400x60}
      - {series: 'zonemesh_server_utilisation{server="a"}', values: 1.5x60}
      - {series: 'zonemesh_server_capacity{server="b"}', values: 3200x60}
      - {series: 'zonemesh_server_utilisation{server="b"}', values: 0.5x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="ZonemeshStrategyFailing"}', value: 1}
          - {labels: '{alertname="ZonemeshServerOverloaded"}', value: 1}
    alert_rule_test:
      - alertname: ZonemeshServerOverloaded
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, server: a}
            exp_annotations:
              summary: a is at 150% of its capacity.
              description: Add servers or, if the fleet has room, lower tolerance.

  - name: more players come than the cluster can take
    interval: 10s
    input_series:
      - *leader
      - *gateway
      - {series: 'zonemesh_player_limit{instance="g"}', values: 100x60}
      - {series: 'zonemesh_joins_total{result="joined"}', values: 0+10x60}
      - {series: 'zonemesh_joins_total{result="refused"}', values: 0+10x60}
      - {series: 'zonemesh_disconnects_total{reason="too_slow"}', values: 0+1x60}
      - {series: 'zonemesh_server_capacity{server="a"}', values: 400x60}
      - {series: 'zonemesh_server_utilisation{server="a"}', values: 0.95x60}
      - {series: 'zonemesh_tick_overruns_total{server="a"}', values: 0+30x60}
      - {series: 'zonemesh_tick_seconds_count{server="a"}', values: 0+90x60}
      - {series: zonemesh_oversized_cells, values: 1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="ZonemeshGatewayNearlyFull"}', value: 1}
          - {labels: '{alertname="ZonemeshJoinsRefused"}', value: 1}
          - {labels: '{alertname="ZonemeshSlowClientsCutOff"}', value: 1}
          - {labels: '{alertname="ZonemeshFleetNearlyFull"}', value: 1}
          - {labels: '{alertname="ZonemeshTicksOverrun"}', value: 1}
          - {labels: '{alertname="ZonemeshCellOversized"}', value: 1}
