module asiai-proxy/internal/e2e

go 1.26.0

require (
	github.com/tidwall/gjson v1.22.1
	go.yaml.in/yaml/v3 v3.0.6
)

require (
	github.com/tidwall/match v1.2.2 // indirect
	github.com/tidwall/pretty v1.3.2 // indirect
)
