# docker compose up -d, then: asiai-proxy serve --otlp http://127.0.0.1:4317
# Grafana is at http://127.0.0.1:3000, Jaeger at :16686 and Prometheus at :9090.
name: asiai-proxy

services:
  collector:
    image: otel/opentelemetry-collector:0.165.0
    command: [--config=/etc/otelcol/collector.yaml]
    environment:
      OTLP_GRPC_LISTEN: 0.0.0.0:4317
      OTLP_HTTP_LISTEN: 0.0.0.0:4318
    ports: # set OTLP_BIND to an address of this machine to let other machines send
      - ${OTLP_BIND:-127.0.0.1}:4317:4317
      - ${OTLP_BIND:-127.0.0.1}:4318:4318
    volumes:
      - ./collector.yaml:/etc/otelcol/collector.yaml:ro
    depends_on: [prometheus, jaeger]
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.16.0
    command:
      - --config.file=/etc/prometheus/prometheus.yaml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
      - --web.enable-otlp-receiver
      - --enable-feature=exemplar-storage
      # Starts each series at zero, so that rate() and increase() see its first request.
      - --enable-feature=created-timestamp-zero-ingestion
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yaml:ro
      - ./alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus
    restart: unless-stopped

  jaeger:
    image: jaegertracing/jaeger:2.13.0
    command: [--config=/etc/jaeger/jaeger.yaml]
    environment:
      OTLP_GRPC_LISTEN: 0.0.0.0:4317
      QUERY_HTTP_LISTEN: 0.0.0.0:16686
    ports:
      - 127.0.0.1:16686:16686
    volumes:
      - ./jaeger.yaml:/etc/jaeger/jaeger.yaml:ro
    restart: unless-stopped

  grafana:
    image: grafana/grafana:13.2.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true" # may look; editing needs the admin login
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/asiai-proxy.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      # The data sources are plugins, which would otherwise be replaced from grafana.com at each start.
      GF_PLUGINS_PREINSTALL_AUTO_UPDATE: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ./grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on: [prometheus, jaeger]
    restart: unless-stopped

volumes:
  prometheus:
  grafana:
