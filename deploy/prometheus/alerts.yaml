# Alerts for a scrape job named `allot`. Test a change with: promtool test rules alerts.test.yaml
groups:
  - name: allot
    rules:
      - alert: AllotDown
        expr: absent(up{job="allot"} == 1)
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: No Allot server answers. Running jobs go on, and no new one starts.

      - alert: AllotHasNoLeader
        # A replica that does not lead serves no metrics of its own.
        expr: count by (job) (up{job="allot"} == 1) unless on (job) allot_diagnostic_records
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: Allot's replicas answer, but none schedules. Check their logs and the Lease.

      - alert: AllotOverloaded
        # Despite its name, this one counts seconds.
        expr: rate(yunikorn_scheduler_scheduling_cycle_milliseconds_sum{job="allot"}[5m]) > 0.8
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Allot spends {{ $value | humanizePercentage }} of its time scheduling, so jobs may start late.

      - alert: AllotConfigurationRefused
        expr: allot_config_last_reload_successful == 0
        labels: { severity: warning }
        annotations:
          summary: The latest configuration was refused, and the last good one is in force. The server's log says why.

      - alert: AllotHistoryFailing
        expr: allot_history_up == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The history cannot be written. Records wait in the spool, on the leader's disk.

      - alert: AllotHistoryLostRecords
        expr: increase(allot_history_lost_records_total[1h]) > 0
        labels: { severity: critical }
        annotations:
          summary: Records were dropped before they reached the history, so usage reports may fall short.

      - alert: AllotGuaranteeNotMet
        expr: |
          (
            yunikorn_queue_resource{job="allot", state="pending"} > 0
          ) + ignoring (state) yunikorn_queue_resource{job="allot", state="allocated"}
            <= ignoring (state) yunikorn_queue_resource{job="allot", state="guaranteed"}
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.queue }} waits for {{ $labels.resource }} within its guarantee. Ask `allot why JOB`.'

      - alert: AllotQueueStalled
        expr: |
          sum by (job, partition, queue) (allot_waiting_asks) > 0
            unless on (job, partition, queue) increase(allot_ask_wait_seconds_count[10m]) > 0
            unless on (job, partition, queue) yunikorn_queue_resource{job="allot", state="allocated"} > 0
        for: 6h
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.queue }} has had tasks waiting, and none running, for 6 hours. Ask `allot why JOB`.'

      - alert: AllotPreemptsOften
        expr: |
          sum by (job, partition, queue) (increase(allot_preemptions_total[1h])) >= 20
            > 0.25 * sum by (job, partition, queue) (increase(allot_ask_wait_seconds_count[1h]))
        for: 15m
        labels: { severity: info }
        annotations:
          summary: '{{ $labels.queue }} loses over a quarter of its tasks to preemption. `allot usage` gives the cost.'

      - alert: AllotGpuFailed
        expr: allot_gpus{health="failed"} > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'GPUs of the model {{ $labels.model }} have failed: {{ $value }}. Ask `allot gpus`.'
