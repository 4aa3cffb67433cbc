# Each case has series that must fire an alert, beside some that must not.
rule_files: [alerts.yaml]
tests:
  - name: one replica of two is enough
    interval: 1m
    input_series:
      - { series: 'up{job="allot", instance="a"}', values: 1x10 0+0x20 }
      - { series: 'up{job="allot", instance="b"}', values: 1x20 0+0x10 }
      - { series: 'allot_diagnostic_records{job="allot", instance="a"}', values: 5x10 stale }
    promql_expr_test:
      - { eval_time: 10m, expr: ALERTS, exp_samples: [] }
      - eval_time: 20m
        expr: &firing count by (alertname, queue) (ALERTS{alertstate="firing"})
        exp_samples: [{ labels: '{alertname="AllotHasNoLeader"}', value: 1 }]
      - eval_time: 30m
        expr: *firing
        exp_samples: [{ labels: '{alertname="AllotDown"}', value: 1 }]

  - name: a short outage of the history passes, and a long one loses records
    interval: 1m
    input_series:
      - &up { series: 'up{job="allot"}', values: 1x400 }
      - &leads { series: 'allot_diagnostic_records{job="allot"}', values: 5x400 }
      - { series: 'allot_history_up{job="allot"}', values: 0+0x3 1x5 0+0x30 }
      - { series: 'allot_history_lost_records_total{job="allot"}', values: 0+0x25 100x10 }
    promql_expr_test:
      - { eval_time: 12m, expr: *firing, exp_samples: [] }
      - eval_time: 30m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="AllotHistoryFailing"}', value: 1 }
          - { labels: '{alertname="AllotHistoryLostRecords"}', value: 1 }

  - name: a refused configuration is reported at once, and until it is mended
    interval: 1m
    input_series:
      - *up
      - *leads
      - { series: 'allot_config_last_reload_successful{job="allot"}', values: 1x4 0+0x4 1x5 }
    promql_expr_test:
      - { eval_time: 4m, expr: *firing, exp_samples: [] }
      - eval_time: 5m
        expr: *firing
        exp_samples: [{ labels: '{alertname="AllotConfigurationRefused"}', value: 1 }]
      - { eval_time: 10m, expr: *firing, exp_samples: [] }

  - name: half of the time is bearable, and nine tenths are not
    interval: 1m
    input_series:
      - *up
      - *leads
      - { series: 'yunikorn_scheduler_scheduling_cycle_milliseconds_sum{job="allot"}', values: 0+30x30 954+54x30 }
    promql_expr_test:
      - { eval_time: 30m, expr: *firing, exp_samples: [] }
    alert_rule_test:
      - eval_time: 1h
        alertname: AllotOverloaded
        exp_alerts:
          - exp_labels: { job: allot, severity: warning }
            exp_annotations: { summary: 'Allot spends 90% of its time scheduling, so jobs may start late.' }

  - name: a queue is owed only what fits in its guarantee
    interval: 1m
    input_series:
      - *up
      - *leads
      - { series: 'yunikorn_queue_resource{job="allot", queue="owed", state="guaranteed"}', values: 8x40 }
      - { series: 'yunikorn_queue_resource{job="allot", queue="owed", state="allocated"}', values: 4x40 }
      - { series: 'yunikorn_queue_resource{job="allot", queue="owed", state="pending"}', values: 4x40 }
      - { series: 'yunikorn_queue_resource{job="allot", queue="greedy", state="guaranteed"}', values: 8x40 }
      - { series: 'yunikorn_queue_resource{job="allot", queue="greedy", state="allocated"}', values: 4x40 }
      - { series: 'yunikorn_queue_resource{job="allot", queue="greedy", state="pending"}', values: 5x40 }
      - { series: 'yunikorn_queue_resource{job="allot", queue="idle", state="guaranteed"}', values: 8x40 }
      - { series: 'yunikorn_queue_resource{job="allot", queue="idle", state="allocated"}', values: 0+0x40 }
      - { series: 'yunikorn_queue_resource{job="allot", queue="idle", state="pending"}', values: 0+0x40 }
    promql_expr_test:
      - eval_time: 35m
        expr: *firing
        exp_samples: [{ labels: '{alertname="AllotGuaranteeNotMet", queue="owed"}', value: 1 }]

  - name: a backlog is no stall while tasks start or run
    interval: 1m
    input_series:
      - *up
      - *leads
      - { series: 'allot_waiting_asks{job="allot", queue="stuck"}', values: 3x400 }
      - { series: 'yunikorn_queue_resource{job="allot", queue="stuck", state="allocated"}', values: 0+0x400 }
      - { series: 'allot_waiting_asks{job="allot", queue="brief"}', values: 3x400 }
      - { series: 'allot_ask_wait_seconds_count{job="allot", queue="brief"}', values: 0+1x400 }
      - { series: 'allot_waiting_asks{job="allot", queue="long"}', values: 3x400 }
      - { series: 'yunikorn_queue_resource{job="allot", queue="long", state="allocated"}', values: 8x400 }
    promql_expr_test:
      - eval_time: 6h10m
        expr: *firing
        exp_samples: [{ labels: '{alertname="AllotQueueStalled", queue="stuck"}', value: 1 }]

  - name: preemptions count against the starts of their queue
    interval: 1m
    input_series:
      - *up
      - *leads
      - { series: 'allot_preemptions_total{job="allot", queue="churned"}', values: 0+1x90 }
      - { series: 'allot_ask_wait_seconds_count{job="allot", queue="churned"}', values: 0+2x90 }
      - { series: 'allot_preemptions_total{job="allot", queue="busy"}', values: 0+1x90 }
      - { series: 'allot_ask_wait_seconds_count{job="allot", queue="busy"}', values: 0+10x90 }
      - { series: 'allot_preemptions_total{job="allot", queue="quiet"}', values: 0+0x50 1x40 }
      - { series: 'allot_ask_wait_seconds_count{job="allot", queue="quiet"}', values: 0+0x50 1x40 }
    promql_expr_test:
      - eval_time: 90m
        expr: *firing
        exp_samples: [{ labels: '{alertname="AllotPreemptsOften", queue="churned"}', value: 1 }]

  - name: a GPU that stays failed is reported, and one that is drained or recovers is not
    interval: 1m
    input_series:
      - *up
      - *leads
      - { series: 'allot_gpus{job="allot", model="h100", health="failed"}', values: 1x20 }
      - { series: 'allot_gpus{job="allot", model="t4", health="failed"}', values: 1x5 0x15 }
      - { series: 'allot_gpus{job="allot", model="t4", health="drained"}', values: 2x20 }
    alert_rule_test:
      - eval_time: 15m
        alertname: AllotGpuFailed
        exp_alerts:
          - exp_labels: { job: allot, model: h100, health: failed, severity: warning }
            exp_annotations: { summary: 'GPUs of the model h100 have failed: 1. Ask `allot gpus`.' }
