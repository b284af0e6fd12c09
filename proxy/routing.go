package proxy

import (
	"bytes"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"strings"

	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/engine"
)

// hasChoice reports whether the request could go to several engines, so that its model decides.
func (x *exchange) hasChoice() bool {
	return x.pin == "" && len(x.server.Engines.Speakers(dialect.FamilyOf(x.path))) > 1
}

// route picks the engine, and reports false after answering that there is none.
func (x *exchange) route() bool {
	var (
		engines = x.server.Engines
		none    *engine.NoRoute
	)
	switch only := engines.Only(); {
	case x.pin != "":
		x.engine, none = engines.Pinned(x.pin)
	case only != nil:
		x.engine = only
		if x.api != nil && only.WasDown() {
			engines.Glance() // it may be back, and what it is decides how its replies are read
		}
	default:
		x.engine, none = x.choose()
	}
	x.startRecord()
	if none != nil {
		x.unreachable(none.Status, none.Code, none.Message)
	}
	return none == nil
}

func (x *exchange) choose() (*engine.Engine, *engine.NoRoute) {
	engines, family, model := x.server.Engines, dialect.FamilyOf(x.path), x.wantedModel()
	if model == "" && x.upgradesForTokens() && len(engines.Up(family)) > 1 {
		message := "A WebSocket to " + dialect.RouteIn(x.path) + " names its model too late to choose an engine by it. " +
			"Use HTTP, as Codex then does by itself, or put " + PinPrefix + "NAME before the path."
		x.server.sparse.Warn("upgrade", "Refused a request: "+message)
		return nil, &engine.NoRoute{Status: http.StatusUpgradeRequired, Message: message}
	}
	x.searching = model == "" && x.api == nil && x.upload == nil
	return engines.Route(family, model)
}

func (x *exchange) upgradesForTokens() bool { return x.wantsUpgrade() && dialect.RouteIn(x.path) != "" }

// moveOn gives the request to the next engine if nothing told which one has its path, and this one has not.
func (x *exchange) moveOn() bool {
	if !x.searching || x.head.status != http.StatusNotFound {
		return false
	}
	next := x.server.Engines.Next(dialect.FamilyOf(x.path), x.engine)
	if next == nil {
		return false
	}
	x.engine.Vacate()
	x.engine, x.head = next, responseHead{}
	x.engine.Occupy()
	return true
}

// wantedModel returns the model that the request names, wherever it does so.
func (x *exchange) wantedModel() string {
	if escaped, ok := strings.CutPrefix(pathOf(x.target), "/v1/models/"); ok && x.ctx.IsGet() {
		model, _ := url.PathUnescape(escaped) // a bad escape names no model
		return model
	}
	if model := x.asked().Model; model != "" {
		return model
	}
	if model := formModel(x.plainBody(), x.ctx.Request.Header.MultipartFormBoundary()); model != "" {
		return model
	}
	_, query, _ := strings.Cut(x.target, "?")
	values, _ := url.ParseQuery(query) // what is well formed is still read
	return values.Get("model")
}

// formModel returns the field "model" of a multipart form, such as a transcription's.
func formModel(body, boundary []byte) string {
	if len(boundary) == 0 {
		return ""
	}
	const longest = 1 << 10
	for form := multipart.NewReader(bytes.NewReader(body), string(boundary)); ; {
		part, err := form.NextPart()
		if err != nil {
			return ""
		}
		if part.FormName() == "model" {
			model, _ := io.ReadAll(io.LimitReader(part, longest)) // judging the form is the engine's job
			return string(model)
		}
	}
}
