# Jaeger 2 with its traces in memory: they are lost on restart.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:OTLP_GRPC_LISTEN:-127.0.0.1:4317}

exporters:
  jaeger_storage_exporter:
    trace_storage: memory

extensions:
  jaeger_storage:
    backends:
      memory:
        memory:
          max_traces: 100000
  jaeger_query:
    enable_tracing: false # otherwise it sends traces of its own queries to localhost:4317
    storage:
      traces: memory
    http:
      endpoint: ${env:QUERY_HTTP_LISTEN:-127.0.0.1:16686}
    grpc:
      endpoint: ${env:QUERY_GRPC_LISTEN:-127.0.0.1:16685}

service:
  extensions: [jaeger_storage, jaeger_query]
  pipelines:
    traces:
      receivers: [otlp]
      exporters: [jaeger_storage_exporter]
  telemetry:
    metrics:
      level: none
