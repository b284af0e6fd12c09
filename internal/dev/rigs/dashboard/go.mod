module asiai-proxy/internal/dev/rigs/dashboard

go 1.27.0

require github.com/grafana/grafana-foundation-sdk/go v0.0.22
