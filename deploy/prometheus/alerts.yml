groups:
  - name: barcast-service
    rules:
      - alert: GatewayDown
        expr: absent(up{job="barcast-gateway"} == 1)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No gateway answers.
          action: Read its log and start it. Until then, only their stops and takes manage open positions.

      - alert: TritonDown
        expr: up{job="barcast-triton"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Triton at {{ $labels.instance }} does not answer.
          action: Read its log and start it. Gateways use the other replicas meanwhile, if there are any.

      - alert: RequestsFailing
        expr: |
          sum(barcast:requests:last_hour{code=~"overloaded|runtime_unavailable|deadline_exceeded|bad_model_output|internal"})
          / sum(barcast:requests:last_hour) > 0.01
        labels: { severity: critical }
        annotations:
          summary: The service failed over 1% of the last hour's requests.
          action: Find the code under "Errors by code". Add workers or replicas for overload; otherwise read the log.

      - alert: RequestsRefused
        expr: |
          sum(barcast:requests:last_hour{code!~"ok|history_needed|overloaded|runtime_unavailable|deadline_exceeded|bad_model_output|internal"})
          / sum(barcast:requests:last_hour) > 0.1
        labels: { severity: warning }
        annotations:
          summary: Over 10% of the last hour's requests were refused as the caller's fault.
          action: Find the code under "Errors by code". The caller's own log has a message that names the fix.

      - alert: SlowAnswers
        expr: histogram_quantile(0.99, sum by (le) (rate(barcast_request_seconds_bucket[15m]))) > 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Over 1% of answers take more than a second.
          action: See "Time in each stage". Add workers if features is slow, and Triton replicas if infer is.

      - alert: JournalLosingDecisions
        expr: sum by (cause) (increase(barcast_journal_lost_total[1h])) > 0
        labels: { severity: critical }
        annotations:
          summary: Decisions were answered but not recorded ({{ $labels.cause }}).
          action: Check the space, speed and permissions of the disk under --data-dir. Serving goes on.

      - alert: GpuMemoryFull
        expr: nv_gpu_memory_used_bytes{job="barcast-triton"} / nv_gpu_memory_total_bytes > 0.9
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A GPU at {{ $labels.instance }} has under 10% of its memory free.
          action: Triton loads every kept version. Delete old ones from your repository and from the exported one.

  - name: barcast-models
    rules:
      - alert: ModelNotLoaded
        expr: max by (model, role) (barcast_model_fault) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The {{ $labels.role }} version of {{ $labels.model }} cannot be loaded.
          action: The gateway's log says why. Export the version to Triton, or run `barcast rollback`.

      - alert: AllFeedsSilent
        expr: barcast:silent_bars:least > 2
        for: 10m # brokers pause for a few minutes at midnight
        labels: { severity: critical }
        annotations:
          summary: No feed has sent a bar for two bars of trading time.
          action: Check that the terminal runs, is connected and may trade, and that its requests are not refused.

      - alert: SymbolSilent
        expr: barcast:silent_bars > 2 unless on () barcast:silent_bars:least > 2
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.symbol }} {{ $labels.timeframe }} has sent no bar for two bars of trading time."
          action: It may be a holiday. If not, check that symbol's chart or strategy.

      # One bar ahead, since forecasts further ahead overlap and are far fewer trials than they seem.
      - alert: BandsTooNarrow
        expr: |
          sum by (model, symbol) (increase(barcast_live_inside_90_total{role="serving", horizon="1"}[14d]))
          / (sum by (model, symbol) (increase(barcast_live_bands_total{role="serving", horizon="1"}[14d])) >= 100)
          < 0.8
        labels: { severity: warning }
        annotations:
          summary: Under 80% of {{ $labels.symbol }} closes fell in the 90% band of {{ $labels.model }}.
          action: The model understates risk. Trade smaller, and train a new version on recent bars.

      - alert: WorseThanNoChange
        expr: |
          sum by (model, symbol) (increase(barcast_live_error_atr_total{role="serving", horizon="1"}[14d]))
          / sum by (model, symbol) (increase(barcast_live_no_change_error_atr_total{role="serving", horizon="1"}[14d]))
          > 1.1
          and sum by (model, symbol) (increase(barcast_live_forecasts_total{role="serving", horizon="1"}[14d])) >= 100
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.model }} errs over 10% more on {{ $labels.symbol }} than a forecast of no change."
          action: Stop trading on it. Compare versions with `barcast models`, then roll back or retrain.

      # Not at the weekend, when the gauge only keeps Friday's last value.
      - alert: InputsDrifted
        expr: |
          max by (model, symbol, feature) (barcast_input_drift{role="serving"}) > 2
          and on () barcast:week_seconds < 5 * 86400
        for: 6h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.feature }} of {{ $labels.symbol }} is far outside what {{ $labels.model }} was trained on."
          action: Check the broker's clock and volumes. If the market has changed, retrain on recent bars.
