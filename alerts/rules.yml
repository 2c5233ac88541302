# Prometheus alerts for corepool's metrics. docs/monitoring.md says what to do about each.
# They suit a scrape interval of up to one minute.
groups:
  - name: corepool
    rules:
      # A pool that is sized well still turns away one task in a thousand, so this looks at the share.
      # A denied permit counts as a rejection, but no task came with it. So does a task that ran on
      # its caller, which is not lost. `or` would drop that line if it had no label of its own.
      - alert: PoolTurnsWorkAway
        expr: >
          sum without (reason) (
            rate(executor_rejected_tasks_total{reason!="shut_down"}[5m])
            or rate(executor_dropped_tasks_total{reason="expired"}[5m])
            or -rate(executor_denied_permits_total[5m])
            or label_replace(-rate(executor_caller_ran_tasks_total[5m]), "reason", "caller", "", "")
          )
          > 0.01 * rate(executor_completed_tasks_total[5m])
        for: 5m
        annotations:
          summary: Pool {{ $labels.name }} turns away more than 1% of its tasks.

      - alert: PoolTasksTimeOut
        expr: rate(executor_timed_out_tasks_total[5m]) > 0.01 * rate(executor_completed_tasks_total[5m])
        for: 5m
        annotations:
          summary: More than 1% of the tasks in pool {{ $labels.name }} time out.

      # Set the times above your longest honest task. In a pool that runs nothing and is not paused,
      # a queued task only waits for its next attempt.
      - alert: PoolStalled
        expr: >
          (
            executor_waiting_tasks > 0
            or executor_queued_tasks > 0 and (executor_active_threads > 0 or executor_paused == 1)
          )
          and increase(executor_completed_tasks_total[3m]) == 0
        for: 3m
        annotations:
          summary: Tasks wait in pool {{ $labels.name }}, and none completes.

      # Set the limit from your latency budget.
      - alert: PoolFallsBehind
        expr: executor_oldest_queued_seconds > 1
        for: 2m
        annotations:
          summary: Tasks wait too long in the queue of pool {{ $labels.name }}.

      # `corepool size` keeps workers up to 85% busy. There are two exceptions:
      # - A few scrapes can find a small pool busy by chance, so run times overrule them if it has any.
      # - A consumer that waits for permits keeps its pool full on purpose. Many waiters are overload.
      - alert: PoolNearItsMax
        expr: >
          avg_over_time(executor_active_threads[10m]) / executor_pool_max_threads > 0.95
          unless (
            rate(executor_completed_tasks_total[10m])
              * rate(executor_seconds_sum[10m]) / rate(executor_seconds_count[10m])
            < 0.9 * executor_pool_max_threads
          )
          unless (
            (avg_over_time(executor_waiting_tasks[10m]) > 0) <= executor_pool_max_threads
          )
        for: 10m
        annotations:
          summary: The workers of pool {{ $labels.name }} are more than 95% busy.

      # Set the limit above your longest honest task.
      - alert: PoolTaskStuck
        expr: executor_oldest_running_seconds > 60
        annotations:
          summary: A task in pool {{ $labels.name }} has run for too long.

      # In these three, the part after `or` finds what was counted before the first scrape, which
      # `increase` cannot see.
      - alert: PoolPanics
        expr: >
          increase(executor_panics_total[5m]) > 0
          or executor_panics_total > 0
            unless executor_panics_total == last_over_time(executor_panics_total[1h] offset 5m)
        annotations:
          summary: Code in pool {{ $labels.name }} panicked.

      - alert: PoolSeriesFails
        expr: >
          increase(executor_failed_runs_total[5m]) > 0
          or executor_failed_runs_total > 0
            unless executor_failed_runs_total == last_over_time(executor_failed_runs_total[1h] offset 5m)
        annotations:
          summary: A run of a repeating task in pool {{ $labels.name }} failed.

      - alert: PoolCannotStartThreads
        expr: >
          increase(executor_failed_thread_starts_total[5m]) > 0
          or executor_failed_thread_starts_total > 0
            unless executor_failed_thread_starts_total == last_over_time(executor_failed_thread_starts_total[1h] offset 5m)
        annotations:
          summary: The system refused pool {{ $labels.name }} a thread.
