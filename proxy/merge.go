package proxy

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/engine"
)

// How long one slow engine may hold up an answer that comes from all of them.
const mergeTimeout = 3 * time.Second

// answerForAll handles the requests that concern every engine at once, and reports whether it did.
// With a single engine they are relayed like any other.
func (s *Server) answerForAll(ctx *fasthttp.RequestCtx, path string) bool {
	if s.Engines.Only() != nil {
		return false
	}
	listPath, listKey := "", ""
	switch path {
	case "/v1/models", "/models":
		listPath, listKey = "/v1/models", "data"
	case "/api/tags", "/api/ps":
		listPath, listKey = path, "models"
	}
	listing, preflight := listKey != "" && ctx.IsGet(), isPreflight(&ctx.Request.Header)
	if !listing && !preflight {
		return false
	}
	s.Engines.Glance()
	engines := s.Engines.Up(dialect.FamilyOf(cmp.Or(listPath, path)))
	if len(engines) < 2 {
		return false
	}
	if listing {
		mergeLists(ctx, listKey, s.lists(ctx, engines, listPath))
	} else {
		mergePreflights(ctx, s.askAll(ctx, engines, (&url.URL{Path: path}).EscapedPath()))
	}
	return true
}

// lists returns what the engines said at their last look, so that a slow one holds nobody up.
// Only the engines can tell what a page of another origin may see.
func (s *Server) lists(ctx *fasthttp.RequestCtx, engines []*engine.Engine, path string) []*engine.Answer {
	answers := make([]*engine.Answer, len(engines))
	for i, e := range engines {
		answers[i] = e.State().Answered(path)
	}
	if fromAnotherSite(&ctx.Request.Header) || slices.Contains(answers, nil) {
		return s.askAll(ctx, engines, path)
	}
	return answers
}

// askAll leaves out the client's credentials, which were meant for one engine at most.
func (s *Server) askAll(ctx *fasthttp.RequestCtx, engines []*engine.Engine, path string) []*engine.Answer {
	header := http.Header{}
	for _, name := range []string{"Origin", "Access-Control-Request-Method", "Access-Control-Request-Headers", "Via"} {
		if value := ctx.Request.Header.Peek(name); len(value) > 0 {
			header.Set(name, string(value))
		}
	}
	method, withKey := string(ctx.Method()), s.lendsEngineKey(&ctx.Request.Header)
	limited, cancel := context.WithTimeout(context.Background(), mergeTimeout)
	defer cancel()
	answers := make([]*engine.Answer, len(engines))
	var asking sync.WaitGroup
	for i, e := range engines {
		asking.Go(func() {
			answers[i] = &engine.Answer{}
			if !e.Responds() {
				return
			}
			if answer, err := e.Ask(limited, method, path, header, nil, withKey); err == nil {
				answers[i] = answer
			}
		})
	}
	asking.Wait()
	return answers
}

func allowsOrigin(answer *engine.Answer, origin string) bool {
	allowed := answer.Header.Get("Access-Control-Allow-Origin")
	return answer.Status < http.StatusMultipleChoices && (allowed == "*" || allowed == origin && origin != "")
}

// mergeLists joins the engines' entries as they are. A page of another origin sees only
// those of the engines that would have shown them to it.
func mergeLists(ctx *fasthttp.RequestCtx, key string, answers []*engine.Answer) {
	origin := string(ctx.Request.Header.Peek("Origin"))
	foreign := origin != "" && fromAnotherSite(&ctx.Request.Header)
	entries, seen, answered := []json.RawMessage{}, map[string]bool{}, false
	for _, answer := range answers {
		var (
			body map[string]json.RawMessage
			list []json.RawMessage
		)
		if !answer.Decode(&body) || json.Unmarshal(body[key], &list) != nil || foreign && !allowsOrigin(answer, origin) {
			continue
		}
		answered = true
		for _, entry := range list {
			var names struct{ ID, Name string }
			if json.Unmarshal(entry, &names) == nil && !seen[names.ID+names.Name] {
				seen[names.ID+names.Name] = true
				entries = append(entries, entry)
			}
		}
	}
	if !answered {
		refuse(ctx, http.StatusBadGateway, "No engine gave its list of models.")
		return
	}
	if foreign {
		ctx.Response.Header.Set("Access-Control-Allow-Origin", origin)
	}
	merged := map[string]any{key: entries}
	if key == "data" {
		merged["object"] = "list"
	}
	ctx.Response.Header.Set("Vary", "Origin")
	ctx.SetContentType("application/json")
	_ = json.NewEncoder(ctx).Encode(merged) // valid JSON, into memory
}

// mergePreflights allows a request only if every engine would, since its body may send it to any.
func mergePreflights(ctx *fasthttp.RequestCtx, answers []*engine.Answer) {
	origin := string(ctx.Request.Header.Peek("Origin"))
	if slices.ContainsFunc(answers, func(a *engine.Answer) bool { return !allowsOrigin(a, origin) }) {
		refuse(ctx, http.StatusForbidden, "Not every engine allows this origin. Put "+PinPrefix+"NAME before the path to ask just one.")
		return
	}
	allowPreflight(ctx)
}
