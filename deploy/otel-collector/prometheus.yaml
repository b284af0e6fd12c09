# Metrics are pushed over OTLP, so nothing is scraped. compose.yaml has the flags that this needs.
otlp:
  # The dashboard and the alerts tell machines apart by the host_name label.
  promote_resource_attributes: [host.name]

storage:
  tsdb:
    # A batch that the Collector had to retry can arrive after a newer one.
    out_of_order_time_window: 30m

rule_files: [alerts.yaml]
