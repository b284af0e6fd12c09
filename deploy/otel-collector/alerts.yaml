# Each expression ends in its threshold.
groups:
  - name: asiai-proxy
    rules:
      - alert: LLMRequestsFailing
        # One failure is a large share of a quiet machine's traffic, so it takes three.
        expr: |
          (sum by (host_name, asiai_engine) (histogram_count(increase(gen_ai_server_request_duration_seconds{job="asiai-proxy", asiai_kind="live", error_type!=""}[10m]))) >= 3)
          / sum by (host_name, asiai_engine) (histogram_count(increase(gen_ai_server_request_duration_seconds{job="asiai-proxy", asiai_kind="live"}[10m])))
          > 0.05
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests to {{ $labels.asiai_engine }} on {{ $labels.host_name }} fail"
          description: Run `asiai-proxy history --live` on that machine to see each request's error.

      - alert: LLMHostThrottled
        expr: |
          min by (host_name) (asiai_thermal_speed_limit_ratio{job="asiai-proxy"})
          < 0.8
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.host_name }} is thermally limited to {{ $value | humanizePercentage }} of its speed"
          description: Improve its cooling or lower its load. On Apple Silicon the limit is derived from the thermal level.

      - alert: LLMFirstTokenSlow
        # The wait is longer than the window, so one model load does not fire it.
        expr: |
          histogram_quantile(0.95, sum by (host_name, asiai_engine, gen_ai_request_model) (rate(gen_ai_server_time_to_first_token_seconds{job="asiai-proxy", asiai_kind="live"}[10m])))
          > 10
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "p95 TTFT of {{ $labels.gen_ai_request_model }} on {{ $labels.host_name }} is {{ $value | humanizeDuration }}"
          description: The dashboard's "Why requests were slow" panel gives the causes that the proxy found.
