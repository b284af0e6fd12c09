apiVersion: 1
providers:
  - name: asiai-proxy
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
