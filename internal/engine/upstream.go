package engine

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"unicode"

	"asiai-proxy/internal/dialect"
)

// An Upstream is an engine that the user named.
type Upstream struct {
	Name string // empty to name it after what it turns out to be
	URL  *url.URL
}

// ParseUpstream reads "[NAME=]URL". The scheme may be left out, and so may a trailing / or /v1.
func ParseUpstream(spec string) (Upstream, error) {
	const accepted = "give [NAME=]URL, such as localhost:11434 or studio=http://127.0.0.1:1234"
	if strings.ContainsAny(spec, "@?#") {
		// The value is not repeated, since it may hold a secret.
		return Upstream{}, errors.New("an upstream URL takes no user, password or query: give its key with --upstream-key NAME=KEY")
	}
	name, address, named := strings.Cut(strings.TrimSpace(spec), "=")
	if !named || strings.ContainsAny(name, ":/") {
		name, address = "", strings.TrimSpace(spec)
	} else if name == "" || strings.ContainsFunc(name, notInName) {
		return Upstream{}, fmt.Errorf("upstream name %q: use letters, digits, '.', '-' and '_'", name)
	}
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	switch {
	case err != nil:
		return Upstream{}, fmt.Errorf("upstream %q: %w; %s", spec, errors.Unwrap(err), accepted)
	case u.Scheme != "http" && u.Scheme != "https":
		return Upstream{}, fmt.Errorf("upstream %q: the scheme must be http or https", spec)
	case u.Hostname() == "" || strings.Trim(u.Hostname(), "0123456789") == "":
		return Upstream{}, fmt.Errorf("upstream %q has no host: %s", spec, accepted)
	case portOf(u) < 1 || portOf(u) > 65535:
		return Upstream{}, fmt.Errorf("upstream %q: the port must be from 1 to 65535", spec)
	}
	path := strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/v1")
	if dialect.ForPath(path) != nil || path == "/v1/models" {
		return Upstream{}, fmt.Errorf("upstream %q is one of the engine's routes; leave out %s", spec, path)
	}
	return Upstream{name, &url.URL{Scheme: u.Scheme, Host: u.Host, Path: path}}, nil
}

func notInName(r rune) bool {
	return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(".-_", r)
}

func portOf(u *url.URL) int {
	port, _ := strconv.Atoi(cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
	return port
}
