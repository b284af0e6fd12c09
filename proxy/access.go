package proxy

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"

	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/text"
)

const pointedAtItself = "The proxy is pointed at itself: give --upstream the engine's own address."

// admit reports whether the request may go on. If not, it has been answered.
func (s *Server) admit(ctx *fasthttp.RequestCtx) bool {
	header := &ctx.Request.Header
	switch {
	case s.cameFromHere(header):
		refuse(ctx, http.StatusLoopDetected, pointedAtItself)
		ctx.Response.Header.Set("Via", s.Engines.Via())
	case !s.hosts.allows(string(header.Host()), ctx.LocalAddr()):
		message := fmt.Sprintf("Host %q is not allowed; if it is yours, add it with --allow-host.", text.Name(string(header.Host())))
		s.sparse.Warn("host", "Refused a request: "+message)
		refuse(ctx, http.StatusForbidden, message)
	case header.IsConnect():
		refuse(ctx, http.StatusMethodNotAllowed, "This is no forward proxy: use its address as the app's base URL.")
	case isOwn(ctx) && fromAnotherSite(header) && !isNavigation(header):
		refuse(ctx, http.StatusForbidden, "Pages of other origins may not use the proxy's own routes.")
	case isOwn(ctx) && hasBody(header): // it would be read into memory, however large
		refuse(ctx, http.StatusBadRequest, "The proxy's own routes take no body. To choose an engine, use "+PinPrefix+"NAME.")
	case s.APIKey == "" || s.hasKey(ctx):
		return true
	case isPreflight(header) && !isOwn(ctx):
		allowPreflight(ctx)
	default:
		s.sparse.Warn("key", "Refused a request without the API key, from "+ctx.RemoteIP().String()+".")
		refuse(ctx, http.StatusUnauthorized, "Send the proxy's key as 'Authorization: Bearer KEY' or 'x-api-key: KEY'.")
		challenge := "Bearer"
		if isOwn(ctx) {
			challenge = `Basic realm="asiai-proxy: any user name, the API key as password"`
		}
		ctx.Response.Header.Set("WWW-Authenticate", challenge)
	}
	return false
}

func (s *Server) cameFromHere(header *fasthttp.RequestHeader) bool {
	return slices.ContainsFunc(header.PeekAll("Via"), func(via []byte) bool { return bytes.Contains(via, []byte(s.Engines.Via())) })
}

func (s *Server) hasKey(ctx *fasthttp.RequestCtx) bool {
	scheme, credential, _ := strings.Cut(string(ctx.Request.Header.Peek("Authorization")), " ")
	credential = strings.TrimSpace(credential)
	switch {
	case strings.EqualFold(scheme, "Bearer"):
	// A browser repeats a password by itself, for any page that asks, so it opens no engine.
	case strings.EqualFold(scheme, "Basic") && isOwn(ctx):
		pair, _ := base64.StdEncoding.DecodeString(credential) // garbage decodes to a wrong key
		_, credential, _ = strings.Cut(string(pair), ":")
	default:
		credential = ""
	}
	// Hashed first, so that the time does not tell the key's length either.
	want, first, second := sha256.Sum256([]byte(s.APIKey)), sha256.Sum256([]byte(credential)), sha256.Sum256(ctx.Request.Header.Peek("X-Api-Key"))
	return subtle.ConstantTimeCompare(want[:], first[:])|subtle.ConstantTimeCompare(want[:], second[:]) == 1
}

// lendsEngineKey reports whether the engine's own key goes with a request. A foreign page that has
// shown no key of ours must meet the engine's lock as it would without the proxy.
func (s *Server) lendsEngineKey(header *fasthttp.RequestHeader) bool {
	return s.APIKey != "" || !fromAnotherSite(header)
}

// fromAnotherSite reports whether a browser sent the request for a page of another origin.
func fromAnotherSite(header *fasthttp.RequestHeader) bool {
	if site := string(header.Peek("Sec-Fetch-Site")); site != "" {
		return site != "same-origin" && site != "none"
	}
	origin := header.Peek("Origin")
	_, host, _ := bytes.Cut(origin, []byte("://"))
	return len(origin) > 0 && !bytes.EqualFold(host, header.Host())
}

// isNavigation holds when a person followed a link: the page that had it cannot read the answer.
func isNavigation(header *fasthttp.RequestHeader) bool {
	return header.IsGet() && string(header.Peek("Sec-Fetch-Dest")) == "document"
}

func isPreflight(header *fasthttp.RequestHeader) bool {
	return header.IsOptions() && len(header.Peek("Access-Control-Request-Method")) > 0
}

// allowPreflight stands in for the engine, which no request without the key may reach. It gives
// nothing away: the request that follows needs the key, and the engine's answer decides who may read it.
func allowPreflight(ctx *fasthttp.RequestCtx) {
	asked, answer := &ctx.Request.Header, &ctx.Response.Header
	ctx.SetStatusCode(http.StatusNoContent)
	answer.Set("Access-Control-Allow-Origin", "*")
	answer.SetBytesV("Access-Control-Allow-Methods", asked.Peek("Access-Control-Request-Method"))
	answer.SetBytesV("Access-Control-Allow-Headers", asked.Peek("Access-Control-Request-Headers"))
}

// A hostCheck defeats DNS rebinding, by which a web page gives its own name this machine's address.
// Ollama has such a check, but it sees only the Host that the proxy writes.
type hostCheck struct{ names []string }

func newHostCheck(allowed []string) hostCheck {
	// The names by which containers reach their host cannot be registered in public DNS.
	names := []string{"host.docker.internal", "host.containers.internal"}
	if own, err := os.Hostname(); err == nil {
		short, _, _ := strings.Cut(own, ".")
		allowed = append([]string{own, short, short + ".local"}, allowed...)
	}
	for _, name := range allowed {
		names = append(names, hostName(name))
	}
	return hostCheck{names}
}

func hostName(host string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: host}).Hostname(), "."))
}

func (h hostCheck) allows(host string, local net.Addr) bool {
	name := hostName(host)
	if address, err := netip.ParseAddr(name); err == nil {
		if address.IsLoopback() || address.IsPrivate() || address.IsUnspecified() || hostName(local.String()) == name {
			return true
		}
	}
	return host == "" || engine.IsLoopback(name) || slices.Contains(h.names, name)
}
