# Run with: promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a stall names its stage, and a copy is left alone for an hour
    interval: 1m
    input_series:
      - {series: 'tailrace_lag_seconds{instance="a"}', values: 0 30 90 0x70}
      - {series: 'tailrace_bottleneck{instance="a",stage="read"}', values: 0x73}
      - {series: 'tailrace_bottleneck{instance="a",stage="dispatch"}', values: 0 1 1 0x70}
      - {series: 'tailrace_state{instance="a",state="copying"}', values: 0x73}
      - {series: 'tailrace_lag_seconds{instance="b"}', values: 0+60x73}
      - {series: 'tailrace_bottleneck{instance="b",stage="read"}', values: 1x73}
      - {series: 'tailrace_state{instance="b",state="copying"}', values: 1x73}
    alert_rule_test:
      - {eval_time: 1m, alertname: TailraceSearchLate}
      - eval_time: 2m
        alertname: TailraceSearchLate
        exp_alerts:
          - exp_labels: {instance: a, stage: dispatch, severity: critical}
            exp_annotations:
              summary: Search is 1m 30s behind, at the dispatch stage.
              description: Run `tailrace status` for the cause and what to do.
      - {eval_time: 3m, alertname: TailraceSearchLate}
      - {eval_time: 59m, alertname: TailraceCopyLong}
      - eval_time: 61m
        alertname: TailraceCopyLong
        exp_alerts:
          - exp_labels: {instance: b, severity: warning}
            exp_annotations:
              summary: Search has been incomplete for 1h 1m 0s while a copy runs.
              description: Run `tailrace status` for the time left.

  - name: what cannot be measured is an alert too
    interval: 1m
    input_series:
      - {series: 'tailrace_state{instance="a",state="unknown"}', values: 1 0 1x5}
      - {series: 'tailrace_build_info{job="sync",instance="b",version="1"}', values: 1 1 stale}
      - {series: 'up{job="sync",instance="b"}', values: 1 1 0x5}
      - {series: 'up{job="other",instance="c"}', values: 0x7}
    alert_rule_test:
      - {eval_time: 3m, alertname: TailraceLagUnknown}
      - eval_time: 4m
        alertname: TailraceLagUnknown
        exp_alerts:
          - exp_labels: {instance: a, state: unknown, severity: critical}
            exp_annotations:
              summary: Tailrace cannot tell how late search is.
              description: Most often MySQL does not answer. Run `tailrace status` for the cause.
      - {eval_time: 3m, alertname: TailraceDown}
      - eval_time: 4m
        alertname: TailraceDown
        exp_alerts:
          - exp_labels: {job: sync, instance: b, severity: critical}
            exp_annotations:
              summary: Tailrace at b does not answer.
              description: Search may be getting no changes. Check the process and its log.

  - name: a replacement pod that has an address and never answers
    interval: 1m
    input_series:
      - {series: 'tailrace_build_info{job="sync",namespace="shop",instance="old",pod="old",version="1"}', values: 1 1 stale}
      - {series: 'up{job="sync",namespace="shop",instance="old",pod="old"}', values: 1 1 stale}
      - {series: 'up{job="sync",namespace="shop",instance="new",pod="new"}', values: _ _ 0x180}
    alert_rule_test:
      - {eval_time: 3m, alertname: TailraceDown}
      - &shop-is-down
        eval_time: 4m
        alertname: TailraceDown
        exp_alerts:
          - exp_labels: {job: sync, namespace: shop, severity: critical}
            exp_annotations:
              summary: No Tailrace of the job sync answers.
              description: Search may be getting no changes. Check the process and its log.
      - {<<: *shop-is-down, eval_time: 3h}

  - name: a replacement pod that is never scheduled, beside pipelines that work, until it counts as retired
    interval: 1m
    input_series:
      - {series: 'tailrace_build_info{job="sync",namespace="shop",instance="old",version="1"}', values: 1 1 stale}
      - {series: 'up{job="sync",namespace="shop",instance="old"}', values: 1 1 stale}
      - {series: 'tailrace_build_info{job="sync",namespace="blog",instance="a",version="1"}', values: 1x1450}
      - {series: 'tailrace_build_info{job="orders",namespace="shop",instance="b",version="1"}', values: 1x1450}
      - {series: 'tailrace_build_info{job="sync",namespace="shop",service="users",instance="c",version="1"}', values: 1x1450}
      - {series: 'tailrace_build_info{job="sync",namespace="shop",app_kubernetes_io_instance="ads",instance="d",version="1"}', values: 1x1450}
    alert_rule_test:
      - {eval_time: 3m, alertname: TailraceDown}
      - *shop-is-down
      - {<<: *shop-is-down, eval_time: 23h}
      - {eval_time: 24h5m, alertname: TailraceDown}

  - name: a first pod that never starts is known by the name of its job
    interval: 1m
    input_series:
      - {series: 'up{job="shop-tailrace",instance="first"}', values: 0x5}
    alert_rule_test:
      - eval_time: 2m
        alertname: TailraceDown
        exp_alerts:
          - exp_labels: {job: shop-tailrace, instance: first, severity: critical}
            exp_annotations:
              summary: Tailrace at first does not answer.
              description: Search may be getting no changes. Check the process and its log.

  - name: an instance that stays down is not forgotten after an hour
    interval: 1m
    input_series:
      - {series: 'tailrace_build_info{job="sync",instance="a",version="1"}', values: 1 1 stale}
      - {series: 'up{job="sync",instance="a"}', values: 1 1 0x180}
      - {series: 'tailrace_build_info{job="sync",instance="b",version="1"}', values: 1x182}
    alert_rule_test:
      - eval_time: 3h
        alertname: TailraceDown
        exp_alerts:
          - exp_labels: {job: sync, instance: a, severity: critical}
            exp_annotations:
              summary: Tailrace at a does not answer.
              description: Search may be getting no changes. Check the process and its log.

  - name: no alert for a pod that was replaced, for another program at its address, or for a source that now stands by
    interval: 1m
    input_series:
      - {series: 'tailrace_build_info{job="pods",namespace="shop",instance="a",pod="old",version="1"}', values: 1 1 stale}
      - {series: 'up{job="pods",namespace="shop",instance="a",pod="old"}', values: 1 1 stale}
      - {series: 'tailrace_build_info{job="pods",namespace="shop",instance="b",pod="new",version="2"}', values: _ _ _ 1x10}
      - {series: 'up{job="pods",namespace="shop",instance="b",pod="new"}', values: _ _ 0 1x10}
      - {series: 'up{job="pods",namespace="shop",instance="a",pod="web"}', values: _ _ _ 0x10}
      - {series: 'tailrace_build_info{job="east",instance="c",version="1"}', values: 1 1 stale}
      - {series: 'tailrace_standby{job="east",instance="c"}', values: _ _ 1x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: TailraceDown}
      - {eval_time: 10m, alertname: TailraceDown}

  - name: things that wait for a person
    interval: 1m
    input_series:
      - {series: 'tailrace_parked_documents{index="products"}', values: 3x20}
      - {series: 'tailrace_parked_documents{index="orders"}', values: 0x20}
      - {series: 'tailrace_drift_documents{index="products"}', values: 0 2}
      - {series: 'tailrace_held_removals{index="orders"}', values: 0 5000}
      - {series: 'tailrace_paused_seconds{stage="copy"}', values: 0+60x20}
      - {series: 'tailrace_paused_seconds{stage="read"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: TailraceDocumentsParked}
      - eval_time: 5m
        alertname: TailraceDocumentsParked
        exp_alerts:
          - exp_labels: {index: products, severity: warning}
            exp_annotations:
              summary: "Documents of products that could not be built or written: 3."
              description: See why with `tailrace parked list`, then run `tailrace parked retry`.
      - {eval_time: 0m, alertname: TailraceDrift}
      - eval_time: 1m
        alertname: TailraceDrift
        exp_alerts:
          - exp_labels: {index: products, severity: warning}
            exp_annotations:
              summary: "Documents of products that differ from MySQL: 2."
              description: Run `tailrace verify products --repair`, and look for another program that writes to the index.
      - {eval_time: 0m, alertname: TailraceRemovalHeld}
      - eval_time: 1m
        alertname: TailraceRemovalHeld
        exp_alerts:
          - exp_labels: {index: orders, severity: critical}
            exp_annotations:
              summary: The removal of 5000 documents from orders is held.
              description: Run `tailrace status` for the cause and the fix. The source may be the wrong one, or a new index may reject the documents.
      - {eval_time: 15m, alertname: TailracePauseForgotten}
      - eval_time: 16m
        alertname: TailracePauseForgotten
        exp_alerts:
          - exp_labels: {stage: copy, severity: warning}
            exp_annotations:
              summary: The copy stage has been paused for 16m 0s.
              description: Run `tailrace resume copy`.

  - name: limits matter only to an instance that is late
    interval: 1m
    input_series:
      - {series: 'tailrace_lag_seconds{instance="a"}', values: 600x9}
      - {series: 'tailrace_binlog_behind_bytes{instance="a"}', values: 9000x9}
      - {series: 'tailrace_binlog_purge_seconds{instance="a"}', values: 7200-60x9}
      - {series: 'tailrace_log_disk_bytes{instance="a"}', values: 95x9}
      - {series: 'tailrace_log_disk_limit_bytes{instance="a"}', values: 100x9}
      - {series: 'tailrace_lag_seconds{instance="b"}', values: 1x9}
      - {series: 'tailrace_binlog_behind_bytes{instance="b"}', values: 9000x9}
      - {series: 'tailrace_binlog_purge_seconds{instance="b"}', values: 3600x9}
      - {series: 'tailrace_log_disk_bytes{instance="b"}', values: 95x9}
      - {series: 'tailrace_log_disk_limit_bytes{instance="b"}', values: 100x9}
    alert_rule_test:
      - eval_time: 5m
        alertname: TailraceBinlogNearPurge
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: MySQL may purge binlog that is still to be read in 1h 55m 0s.
              description: Clear the stall or raise binlog_expire_logs_seconds. After a purge every table is copied again.
      - eval_time: 5m
        alertname: TailraceLogNearCap
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: The queue's log is at 95% of its cap while search is late.
              description: Run `tailrace status` for the group that holds the log, or raise queue.max_disk.

  - name: an outage fires while nothing is written, and leaves a late pipeline to the alert on lag
    interval: 1m
    input_series:
      - {series: 'tailrace_state{instance="idle",state="stalled"}', values: 0 1x5}
      - {series: 'tailrace_lag_seconds{instance="idle"}', values: 0x6}
      - {series: 'tailrace_state{instance="busy",state="stalled"}', values: 0 1x5}
      - {series: 'tailrace_lag_seconds{instance="busy"}', values: 0+60x6}
    alert_rule_test:
      - {eval_time: 2m, alertname: TailraceStalled}
      - eval_time: 3m
        alertname: TailraceStalled
        exp_alerts:
          - exp_labels: {instance: idle, state: stalled, severity: critical}
            exp_annotations:
              summary: The next change would not reach search.
              description: Most often the search engine does not answer. Run `tailrace status` for the cause.
