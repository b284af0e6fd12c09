// Package summary says what the live requests of a stretch of time came to, and what slowed them.
package summary

import (
	"time"

	"asiai-proxy/internal/store"
)

// Groups is how many models, and clients, a summary tells apart.
const Groups = 100

// A Summary is the output of `history --summary`.
type Summary struct {
	Since       time.Time     `json:"since"`
	Until       time.Time     `json:"until"`
	Simulated   bool          `json:"simulated,omitempty"`
	LeftOut     int64         `json:"simulated_left_out,omitempty"`
	PricePerKWh *float64      `json:"price_per_kwh,omitempty"`
	Total       Row           `json:"total"`
	ByClient    []Row         `json:"by_client"`
	ByModel     []Row         `json:"by_model"`
	Causes      []store.Cause `json:"causes"`
}

// A Row is the figures of all requests, of one client's or of one model's.
type Row struct {
	Client string `json:"client,omitempty"`
	Engine string `json:"engine,omitempty"`
	Model  string `json:"model,omitempty"`
	store.Figures
	Cost *float64 `json:"cost,omitempty"` // of EnergyJoules, in the price's currency
}

const joulesPerKWh = 3.6e6

func costOf(joules, pricePerKWh *float64) *float64 {
	if joules == nil || pricePerKWh == nil {
		return nil
	}
	return new(*joules / joulesPerKWh * *pricePerKWh)
}

// New prices a usage. With no price there are no costs.
func New(u *store.Usage, until time.Time, pricePerKWh *float64) Summary {
	priced := func(row Row) Row {
		row.Cost = costOf(row.EnergyJoules, pricePerKWh)
		return row
	}
	s := Summary{
		Since: u.Since, Until: until, Simulated: u.Simulated, LeftOut: u.LeftOut, PricePerKWh: pricePerKWh,
		Total: priced(Row{Figures: u.Total}), ByClient: []Row{}, ByModel: []Row{}, Causes: append([]store.Cause{}, u.Causes...),
	}
	for _, g := range u.Clients {
		s.ByClient = append(s.ByClient, priced(Row{Client: g.Name, Figures: g.Figures}))
	}
	for _, g := range u.Models {
		s.ByModel = append(s.ByModel, priced(Row{Engine: g.Engine, Model: g.Name, Figures: g.Figures}))
	}
	return s
}
