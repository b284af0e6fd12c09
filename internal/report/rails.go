package report

import (
	"cmp"
	"strings"

	"asiai-proxy/internal/record"
)

// Rails words what an energy figure covers, such as "GPU+CPU".
func Rails(rails record.Rails) string {
	return cmp.Or(strings.ToUpper(string(rails)), "rails unknown")
}

// Covering adds the rails to an energy figure, or to its title.
func Covering(text string, rails record.Rails) string { return text + " (" + Rails(rails) + ")" }
