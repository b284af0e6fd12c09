# Writes all that it receives to one file, as a line of OTLP JSON for each export.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:OTLP_GRPC_LISTEN}
      http:
        endpoint: ${env:OTLP_HTTP_LISTEN}
exporters:
  file:
    path: ${env:OUTPUT}
service:
  pipelines:
    traces: {receivers: [otlp], exporters: [file]}
    metrics: {receivers: [otlp], exporters: [file]}
  telemetry:
    metrics: {level: none}
