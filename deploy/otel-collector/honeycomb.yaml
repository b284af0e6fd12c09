# Sends traces and metrics to Honeycomb, so that only the Collector holds the key:
#
#   HONEYCOMB_API_KEY=... otelcol --config honeycomb.yaml
#
# For the EU region, set HONEYCOMB_URL=https://api.eu1.honeycomb.io.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:OTLP_GRPC_LISTEN:-127.0.0.1:4317}
      http:
        endpoint: ${env:OTLP_HTTP_LISTEN:-127.0.0.1:4318}

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: 512
  batch:

exporters:
  otlp_http/traces: # Honeycomb files these under service.name
    endpoint: ${env:HONEYCOMB_URL:-https://api.honeycomb.io}
    headers:
      x-honeycomb-team: ${env:HONEYCOMB_API_KEY}
  otlp_http/metrics: # these go to the environment's metrics dataset; only older accounts heed the name
    endpoint: ${env:HONEYCOMB_URL:-https://api.honeycomb.io}
    headers:
      x-honeycomb-team: ${env:HONEYCOMB_API_KEY}
      x-honeycomb-dataset: ${env:HONEYCOMB_METRICS_DATASET:-asiai-proxy-metrics}

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [otlp_http/traces]
    metrics:
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [otlp_http/metrics]
  telemetry:
    metrics:
      level: none # otherwise the Collector takes port 8888 for its own
