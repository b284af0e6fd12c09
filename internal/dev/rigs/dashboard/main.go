// Command dashboard writes the Grafana dashboard in deploy/otel-collector. Run it with `make dashboard`.
package main

import (
	"encoding/json"
	"log"
	"os"
)

const output = "../../../../deploy/otel-collector/grafana/dashboards/asiai-proxy.json"

func main() {
	text, err := render()
	if err == nil {
		err = os.WriteFile(output, text, 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func render() ([]byte, error) {
	board, err := layout().Build()
	if err != nil {
		return nil, err
	}
	text, err := json.MarshalIndent(board, "", "  ")
	return append(text, '\n'), err
}
