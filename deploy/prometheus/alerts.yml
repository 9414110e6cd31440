groups:
  - name: tailrace
    rules:
      # Lag is already an age, so it needs no `for`, which would also start again whenever the stage changed.
      - alert: TailraceSearchLate
        expr: |
          (tailrace_bottleneck == 1) * ignoring (stage) group_left () (tailrace_lag_seconds > 60)
            unless ignoring (stage, state) tailrace_state{state="copying"} == 1
        labels: {severity: critical}
        annotations:
          summary: Search is {{ $value | humanizeDuration }} behind, at the {{ $labels.stage }} stage.
          description: Run `tailrace status` for the cause and what to do.

      - alert: TailraceLagUnknown
        expr: tailrace_state{state="unknown"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Tailrace cannot tell how late search is.
          description: Most often MySQL does not answer. Run `tailrace status` for the cause.

      # While nothing is written, lag stays at 0 through an outage of the search engine, so the first rule is silent.
      - alert: TailraceStalled
        expr: tailrace_state{state="stalled"} == 1 unless ignoring (state) tailrace_lag_seconds > 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The next change would not reach search.
          description: Most often the search engine does not answer. Run `tailrace status` for the cause.

      # The first part is a target that does not answer, and is Tailrace by its job's name or by what it reported within a day.
      # The second is a pipeline of which no process reports any more, as when a replacement pod never starts. The labels
      # in `by` and `on` tell pipelines apart and outlast a pod. A pipeline that was removed on purpose fires for a day.
      - alert: TailraceDown
        expr: |
          (
            up{job=~".*tailrace.*"} == 0
            or (up == 0 and on (job, instance, pod) last_over_time(tailrace_build_info[1d]))
          )
          or on (job, namespace, service, app_kubernetes_io_instance)
          (
            group by (job, namespace, service, app_kubernetes_io_instance) (last_over_time(tailrace_build_info[1d]))
            unless on (job, namespace, service, app_kubernetes_io_instance) (tailrace_build_info or tailrace_standby)
          )
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ if $labels.instance }}Tailrace at {{ $labels.instance }} does not answer.{{ else }}No Tailrace of the job {{ $labels.job }} answers.{{ end }}
          description: Search may be getting no changes. Check the process and its log.

      - alert: TailraceCopyLong
        expr: tailrace_lag_seconds > 3600 and ignoring (state) tailrace_state{state="copying"} == 1
        labels: {severity: warning}
        annotations:
          summary: Search has been incomplete for {{ $value | humanizeDuration }} while a copy runs.
          description: Run `tailrace status` for the time left.

      - alert: TailraceDocumentsParked
        expr: tailrace_parked_documents > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Documents of {{ $labels.index }} that could not be built or written: {{ $value }}."
          description: See why with `tailrace parked list`, then run `tailrace parked retry`.

      - alert: TailraceDrift
        expr: tailrace_drift_documents > 0
        labels: {severity: warning}
        annotations:
          summary: "Documents of {{ $labels.index }} that differ from MySQL: {{ $value }}."
          description: Run `tailrace verify {{ $labels.index }} --repair`, and look for another program that writes to the index.

      - alert: TailraceRemovalHeld
        expr: tailrace_held_removals > 0
        labels: {severity: critical}
        annotations:
          summary: The removal of {{ $value }} documents from {{ $labels.index }} is held.
          description: Run `tailrace status` for the cause and the fix. The source may be the wrong one, or a new index may reject the documents.

      - alert: TailracePauseForgotten
        expr: tailrace_paused_seconds > 900
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.stage }} stage has been paused for {{ $value | humanizeDuration }}.
          description: Run `tailrace resume {{ $labels.stage }}`.

      # A reader that keeps up is in no danger, however short the retention.
      - alert: TailraceBinlogNearPurge
        expr: tailrace_binlog_purge_seconds < 6 * 3600 and (tailrace_binlog_behind_bytes > 0 and tailrace_lag_seconds > 60)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: MySQL may purge binlog that is still to be read in {{ $value | humanizeDuration }}.
          description: Clear the stall or raise binlog_expire_logs_seconds. After a purge every table is copied again.

      - alert: TailraceLogNearCap
        expr: tailrace_log_disk_bytes / (tailrace_log_disk_limit_bytes > 0) > 0.9 and tailrace_lag_seconds > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The queue's log is at {{ $value | humanizePercentage }} of its cap while search is late.
          description: Run `tailrace status` for the group that holds the log, or raise queue.max_disk.
