package telemetry

import (
	"go.opentelemetry.io/otel/attribute"

	"asiai-proxy/internal/record"
)

// attributes collects the attributes whose values are known.
type attributes []attribute.KeyValue

func (a *attributes) text(key attribute.Key, value string) {
	if value != "" {
		*a = append(*a, key.String(value))
	}
}

func (a *attributes) count(key attribute.Key, value *int) {
	if value != nil {
		*a = append(*a, key.Int(*value))
	}
}

func (a *attributes) bytes(key attribute.Key, value *int64) {
	if value != nil {
		*a = append(*a, key.Int64(*value))
	}
}

// energy adds joules together with the rails that they cover.
func (a *attributes) energy(key attribute.Key, joules *float64, rails record.Rails) {
	if joules != nil {
		*a = append(*a, key.Float64(*joules), keyEnergyRails.String(string(rails)))
	}
}

func (a *attributes) number(key attribute.Key, value *float64) {
	if value != nil {
		*a = append(*a, key.Float64(*value))
	}
}

func (a *attributes) seconds(key attribute.Key, ms *float64) {
	if ms != nil {
		*a = append(*a, key.Float64(*ms/1e3))
	}
}
