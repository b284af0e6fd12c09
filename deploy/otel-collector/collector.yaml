# Receives OTLP from any number of proxies; sends traces to Jaeger and metrics to Prometheus.
# The exporters' defaults are the service names in compose.yaml.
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
  otlp_grpc/jaeger:
    endpoint: ${env:JAEGER_ENDPOINT:-http://jaeger:4317}
    tls:
      insecure: true
  otlp_http/prometheus:
    endpoint: ${env:PROMETHEUS_URL:-http://prometheus:9090}/api/v1/otlp

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [otlp_grpc/jaeger]
    metrics:
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [otlp_http/prometheus]
  telemetry:
    metrics:
      level: none # otherwise the Collector takes port 8888 for its own
