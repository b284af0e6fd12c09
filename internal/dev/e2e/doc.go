// Package e2e tests the built asiai-proxy from outside, against real engines and backends. It is a
// module of its own, so that its clients stay out of the product. Run it with `make e2e`.
package e2e
