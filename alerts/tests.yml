# promtool test rules alerts/tests.yml
#
# Pools are scraped once a minute, the slowest rate that the rules suit. Each test lists every alert
# that fires at any time in it.
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: Refusals and expiries fire within six minutes, alone or added up
    interval: 1m
    input_series:
      - series: executor_completed_tasks_total{name="full"}
        values: 0+6000x30
      - series: executor_rejected_tasks_total{name="full", reason="full"}
        values: 0+120x30
      - series: executor_completed_tasks_total{name="late"}
        values: 0+6000x30
      - series: executor_dropped_tasks_total{name="late", reason="expired"}
        values: 0+120x30
      - series: executor_completed_tasks_total{name="both"}
        values: 0+6000x30
      - series: executor_rejected_tasks_total{name="both", reason="full"}
        values: 0+40x30
      - series: executor_dropped_tasks_total{name="both", reason="expired"}
        values: 0+40x30
      - series: executor_completed_tasks_total{name="stuck"}
        values: 0x30
      - series: executor_rejected_tasks_total{name="stuck", reason="full"}
        values: 0+1x30
    promql_expr_test:
      - expr: &fired group by (alertname, name) (count_over_time(ALERTS{alertstate="firing"}[1h]))
        eval_time: 6m
        exp_samples:
          - { labels: '{alertname="PoolTurnsWorkAway", name="full"}', value: 1 }
          - { labels: '{alertname="PoolTurnsWorkAway", name="late"}', value: 1 }
          - { labels: '{alertname="PoolTurnsWorkAway", name="both"}', value: 1 }
          - { labels: '{alertname="PoolTurnsWorkAway", name="stuck"}', value: 1 }

  - name: A small share, one burst, cancels and a shutdown are not overload
    interval: 1m
    input_series:
      - series: executor_completed_tasks_total{name="few"}
        values: 0+6000x30
      - series: executor_rejected_tasks_total{name="few", reason="full"}
        values: 0+30x30
      - series: executor_completed_tasks_total{name="burst"}
        values: 0+6000x30
      - series: executor_rejected_tasks_total{name="burst", reason="full"}
        values: 0x10 5000x20
      - series: executor_completed_tasks_total{name="ending"}
        values: 0+6000x30
      - series: executor_rejected_tasks_total{name="ending", reason="shut_down"}
        values: 0+900x30
      - series: executor_dropped_tasks_total{name="ending", reason="cancelled"}
        values: 0+900x30
    promql_expr_test:
      - expr: *fired
        eval_time: 30m
        exp_samples: []

  - name: Denied permits are not lost work, and hide none
    interval: 1m
    input_series:
      - series: executor_completed_tasks_total{name="polls"}
        values: 0+6000x30
      - series: executor_rejected_tasks_total{name="polls", reason="full"}
        values: 0+3000x30
      - series: executor_denied_permits_total{name="polls"}
        values: 0+3000x30
      - series: executor_completed_tasks_total{name="idle"}
        values: 0x30
      - series: executor_rejected_tasks_total{name="idle", reason="full"}
        values: 0+240x30
      - series: executor_denied_permits_total{name="idle"}
        values: 0+240x30
      - series: executor_completed_tasks_total{name="refuses"}
        values: 0+6000x30
      - series: executor_rejected_tasks_total{name="refuses", reason="full"}
        values: 0+3120x30
      - series: executor_denied_permits_total{name="refuses"}
        values: 0+3000x30
      - series: executor_completed_tasks_total{name="late"}
        values: 0+6000x30
      - series: executor_rejected_tasks_total{name="late", reason="full"}
        values: 0+3000x30
      - series: executor_denied_permits_total{name="late"}
        values: 0+3000x30
      - series: executor_dropped_tasks_total{name="late", reason="expired"}
        values: 0+120x30
    promql_expr_test:
      - expr: *fired
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="PoolTurnsWorkAway", name="refuses"}', value: 1 }
          - { labels: '{alertname="PoolTurnsWorkAway", name="late"}', value: 1 }

  - name: A queue that stays old fires, and one that recovers does not
    interval: 1m
    input_series:
      - series: executor_oldest_queued_seconds{name="behind"}
        values: 0 0 3x28
      - series: executor_oldest_queued_seconds{name="recovers"}
        values: 0 0 3 3 0x26
    promql_expr_test:
      - expr: *fired
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="PoolFallsBehind", name="behind"}', value: 1 }

  - name: Busy workers fire, with or without timing
    interval: 1m
    input_series:
      - series: executor_active_threads{name="untimed"}
        values: 8x30
      - series: executor_pool_max_threads{name="untimed"}
        values: 8x30
      - series: executor_waiting_tasks{name="untimed"}
        values: 0x30
      - series: executor_active_threads{name="timed"}
        values: 8x30
      - series: executor_pool_max_threads{name="timed"}
        values: 8x30
      - series: executor_completed_tasks_total{name="timed"}
        values: 0+4750x30
      - series: executor_seconds_count{name="timed"}
        values: 0+475x30
      - series: executor_seconds_sum{name="timed"}
        values: 0+47.5x30
      - series: executor_active_threads{name="roomy"}
        values: 7x30
      - series: executor_pool_max_threads{name="roomy"}
        values: 8x30
    promql_expr_test:
      - expr: *fired
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="PoolNearItsMax", name="untimed"}', value: 1 }
          - { labels: '{alertname="PoolNearItsMax", name="timed"}', value: 1 }

  - name: Run times overrule scrapes that all found the one worker busy
    interval: 1m
    input_series:
      - series: executor_active_threads{name="small"}
        values: 1x30
      - series: executor_pool_max_threads{name="small"}
        values: 1x30
      - series: executor_completed_tasks_total{name="small"}
        values: 0+510x30
      - series: executor_seconds_count{name="small"}
        values: 0+510x30
      - series: executor_seconds_sum{name="small"}
        values: 0+51x30
    promql_expr_test:
      - expr: *fired
        eval_time: 30m
        exp_samples: []

  - name: A consumer that waits for permits trips nothing while it works off a backlog
    interval: 1m
    input_series:
      - series: executor_active_threads{name="consumer"}
        values: 8x30
      - series: executor_pool_max_threads{name="consumer"}
        values: 8x30
      - series: executor_waiting_tasks{name="consumer"}
        values: 1x4 0 1x9 0 0 1x12
      - series: executor_completed_tasks_total{name="consumer"}
        values: 0+4800x30
      - series: executor_seconds_count{name="consumer"}
        values: 0+4800x30
      - series: executor_seconds_sum{name="consumer"}
        values: 0+480x30
      - series: executor_rejected_tasks_total{name="consumer", reason="full"}
        values: 0x30
      - series: executor_oldest_queued_seconds{name="consumer"}
        values: 0.1x30
      - series: executor_oldest_running_seconds{name="consumer"}
        values: 0.4x30
    promql_expr_test:
      - expr: *fired
        eval_time: 30m
        exp_samples: []

  - name: Callers that pile up behind a full pool fire
    interval: 1m
    input_series:
      - series: executor_active_threads{name="service"}
        values: 8x30
      - series: executor_pool_max_threads{name="service"}
        values: 8x30
      - series: executor_waiting_tasks{name="service"}
        values: 0+50x30
    promql_expr_test:
      - expr: *fired
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="PoolNearItsMax", name="service"}', value: 1 }

  - name: A task fires once it has run for over a minute
    interval: 1m
    input_series:
      - series: executor_oldest_running_seconds{name="stuck"}
        values: 0 30 90 0x27
      - series: executor_oldest_running_seconds{name="slow"}
        values: 50x30
    promql_expr_test:
      - expr: *fired
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="PoolTaskStuck", name="stuck"}', value: 1 }

  - name: Tasks that ran on their callers are not lost work, and hide none
    interval: 1m
    input_series:
      - series: executor_completed_tasks_total{name="callers"}
        values: 0+6000x30
      - series: executor_rejected_tasks_total{name="callers", reason="full"}
        values: 0+4000x30
      - series: executor_caller_ran_tasks_total{name="callers"}
        values: 0+3000x30
      - series: executor_denied_permits_total{name="callers"}
        values: 0+1000x30
      - series: executor_completed_tasks_total{name="refuses"}
        values: 0+6000x30
      - series: executor_rejected_tasks_total{name="refuses", reason="full"}
        values: 0+3120x30
      - series: executor_caller_ran_tasks_total{name="refuses"}
        values: 0+3000x30
    promql_expr_test:
      - expr: *fired
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="PoolTurnsWorkAway", name="refuses"}', value: 1 }

  - name: Time-outs fire, unless they are few or one burst
    interval: 1m
    input_series:
      - series: executor_completed_tasks_total{name="most"}
        values: 0+14x30
      - series: executor_timed_out_tasks_total{name="most"}
        values: 0+9x30
      - series: executor_completed_tasks_total{name="hung"}
        values: 0x30
      - series: executor_timed_out_tasks_total{name="hung"}
        values: 0+1x30
      - series: executor_completed_tasks_total{name="few"}
        values: 0+6000x30
      - series: executor_timed_out_tasks_total{name="few"}
        values: 0+30x30
      - series: executor_completed_tasks_total{name="burst"}
        values: 0+6000x30
      - series: executor_timed_out_tasks_total{name="burst"}
        values: 0x10 5000x20
    promql_expr_test:
      - expr: *fired
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="PoolTasksTimeOut", name="most"}', value: 1 }
          - { labels: '{alertname="PoolTasksTimeOut", name="hung"}', value: 1 }

  - name: A pool in which tasks wait and none completes fires within seven minutes, with no timing
    interval: 1m
    input_series:
      - series: executor_completed_tasks_total{name="dead"}
        values: 0 50x29
      - series: executor_queued_tasks{name="dead"}
        values: 0 3x29
      - series: executor_active_threads{name="dead"}
        values: 2x30
      - series: executor_completed_tasks_total{name="paused"}
        values: 50x30
      - series: executor_queued_tasks{name="paused"}
        values: 3x30
      - series: executor_active_threads{name="paused"}
        values: 0x30
      - series: executor_paused{name="paused"}
        values: 1x30
      - series: executor_completed_tasks_total{name="handoff"}
        values: 50x30
      - series: executor_waiting_tasks{name="handoff"}
        values: 1x30
    promql_expr_test:
      - expr: *fired
        eval_time: 7m
        exp_samples:
          - { labels: '{alertname="PoolStalled", name="dead"}', value: 1 }
          - { labels: '{alertname="PoolStalled", name="paused"}', value: 1 }
          - { labels: '{alertname="PoolStalled", name="handoff"}', value: 1 }

  - name: A pool that is idle, slow, briefly paused or between two attempts is not stalled
    interval: 1m
    input_series:
      - series: executor_completed_tasks_total{name="idle"}
        values: 50x30
      - series: executor_queued_tasks{name="idle"}
        values: 0x30
      - series: executor_active_threads{name="idle"}
        values: 1x30
      - series: executor_completed_tasks_total{name="slow"}
        values: 0 0 0 1 1 1 2 2 2 3 3 3 4
      - series: executor_queued_tasks{name="slow"}
        values: 9x12
      - series: executor_active_threads{name="slow"}
        values: 1x12
      - series: executor_completed_tasks_total{name="paused"}
        values: 50x30
      - series: executor_queued_tasks{name="paused"}
        values: 0x9 3 3 0x18
      - series: executor_paused{name="paused"}
        values: 0x9 1 1 0x18
      - series: executor_completed_tasks_total{name="retries"}
        values: 50x30
      - series: executor_queued_tasks{name="retries"}
        values: 1x30
      - series: executor_active_threads{name="retries"}
        values: 0x30
      - series: executor_paused{name="retries"}
        values: 0x30
    promql_expr_test:
      - expr: *fired
        eval_time: 30m
        exp_samples: []

  - name: One panic, failed run or refused thread fires, even before the first scrape, and then clears
    interval: 1m
    input_series:
      - series: executor_panics_total{name="new"}
        values: 0x5 1x25
      - series: executor_panics_total{name="early"}
        values: 3x30
      - series: executor_panics_total{name="never"}
        values: 0x30
      - series: executor_failed_runs_total{name="new"}
        values: 0x5 1x25
      - series: executor_failed_runs_total{name="early"}
        values: 3x30
      - series: executor_failed_runs_total{name="never"}
        values: 0x30
      - series: executor_failed_thread_starts_total{name="new"}
        values: 0x5 1x25
      - series: executor_failed_thread_starts_total{name="early"}
        values: 3x30
      - series: executor_failed_thread_starts_total{name="never"}
        values: 0x30
      - series: executor_panics_total{name="restarted"}
        values: 0x2 _x10 1x17
    promql_expr_test:
      - expr: *fired
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="PoolPanics", name="new"}', value: 1 }
          - { labels: '{alertname="PoolPanics", name="early"}', value: 1 }
          - { labels: '{alertname="PoolSeriesFails", name="new"}', value: 1 }
          - { labels: '{alertname="PoolSeriesFails", name="early"}', value: 1 }
          - { labels: '{alertname="PoolCannotStartThreads", name="new"}', value: 1 }
          - { labels: '{alertname="PoolCannotStartThreads", name="early"}', value: 1 }
          - { labels: '{alertname="PoolPanics", name="restarted"}', value: 1 }
      - expr: ALERTS
        eval_time: 20m
        exp_samples: []
