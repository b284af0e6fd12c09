package dialect

import (
	"bytes"

	"asiai-proxy/internal/jsonscan"
)

// AskForUsage returns body, in parts, with stream_options.include_usage set and every other byte
// as it was. It returns nil when the request needs no change or is too odd to change safely.
func (r *Request) AskForUsage(body []byte) [][]byte {
	if !r.complete || !r.Stream || r.wantsUsage || r.body.kind != jsonscan.Object {
		return nil
	}
	const option = `"include_usage":true`
	replace := func(start, end int, with string) [][]byte { return [][]byte{body[:start], []byte(with), body[end:]} }
	options, usage := r.options, r.usageOption
	switch {
	case options == span{}:
		return replace(r.body.end-1, r.body.end-1, `,"stream_options":{`+option+`}`)
	case string(body[options.start:options.end]) == "null":
		return replace(options.start, options.end, `{`+option+`}`)
	case options.kind != jsonscan.Object:
		return nil
	case usage.start > options.start:
		if was := string(body[usage.start:usage.end]); was != "false" && was != "null" {
			return nil
		}
		return replace(usage.start, usage.end, "true")
	case len(bytes.TrimSpace(body[options.start+1:options.end-1])) == 0:
		return replace(options.end-1, options.end-1, option)
	}
	return replace(options.end-1, options.end-1, ","+option)
}
