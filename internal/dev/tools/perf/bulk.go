//go:build linux

package main

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
	"asiai-proxy/internal/stats"
)

// The bulk cases show that every dialect and every large body costs no more than its size.

const shapeHeader, sizeHeader = "X-Shape", "X-Size"

// A shape is a reply made of a start, a part that repeats up to the size, and an end.
type shape struct {
	name, path, start, part, end string
	size                         int
}

const (
	replySize = 10 << 20
	blockSize = 32 << 10
	upload    = "upload"
)

var shapes = []shape{
	{"OpenAI chat stream", "/v1/chat/completions", "", chunkHead + `{"index":0,"delta":{"content":" word"},"finish_reason":null}]}` + "\n\n", finishChunk, replySize},
	{"Responses stream", "/v1/responses", "", "event: response.output_text.delta\n" + `data: {"type":"response.output_text.delta","item_id":"msg_1","delta":" word"}` + "\n\n", `data: {"type":"response.completed"}` + "\n\n", replySize},
	{"Messages stream", "/v1/messages", "", "event: content_block_delta\n" + `data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":" word"}}` + "\n\n", `data: {"type":"message_stop"}` + "\n\n", replySize},
	{"Ollama stream", "/api/chat", "", `{"model":"m","created_at":"2027-01-02T14:52:23.307267044Z","message":{"role":"assistant","content":" word"},"done":false}` + "\n", `{"done":true}`, replySize},
	{"llama.cpp stream", "/completion", "", `data: {"index":0,"content":" word","tokens":[1887],"stop":false,"id_slot":-1,"tokens_predicted":1,"tokens_evaluated":6}` + "\n\n", `data: {"stop":true}` + "\n\n", replySize},
	{"LM Studio stream", "/api/v1/chat", "", "event: message.delta\n" + `data: {"type":"message.delta","content":" word"}` + "\n\n", `data: {"type":"chat.end"}` + "\n\n", replySize},
	{"whole reply", "/v1/completions", `{"choices":[{"text":"`, `A line of the reply, with a \"quotation\" in it.\n`, `","finish_reason":"stop"}]}`, replySize},
	{"embeddings", "/v1/embeddings", `{"data":[{"embedding":[`, "-0.012345678,0.0456789,", `0]}],"usage":{"prompt_tokens":9}}`, replySize},
	{upload, "/upload", "", "", "", 2 << 30},
}

func serveBulk(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	size, _ := strconv.Atoi(r.Header.Get(sizeHeader))
	for _, s := range shapes {
		if s.name == r.Header.Get(shapeHeader) && s.name != upload {
			block := []byte(strings.Repeat(s.part, blockSize/len(s.part)))
			fmt.Fprint(w, s.start)
			for range size / len(block) {
				_, _ = w.Write(block)
			}
			fmt.Fprint(w, s.end)
		}
	}
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { return len(p), nil }

func (s shape) time(t *target, size int) (ms float64, err error) {
	request, _ := http.NewRequest(http.MethodPost, "http://"+t.addr+s.path, strings.NewReader(`{"stream":true}`))
	if s.name == upload {
		request.Body, request.ContentLength, request.GetBody = io.NopCloser(io.LimitReader(zeros{}, int64(size))), int64(size), nil
	}
	request.Header = http.Header{shapeHeader: {s.name}, sizeHeader: {strconv.Itoa(size)}}
	client := http.Client{Timeout: patience}
	began := time.Now()
	response, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	got, err := io.Copy(io.Discard, response.Body)
	least := int64(size) - blockSize // the engine sends whole blocks only
	if err == nil && (response.StatusCode != http.StatusOK || s.name != upload && got < least) {
		err = fmt.Errorf("%s: %s and %d bytes", s.name, response.Status, got)
	}
	return record.Millis(time.Since(began)), err
}

func runBulk(out report.Terminal, rounds int, direct, nginx, proxy *target) error {
	var rows [][]string
	for _, s := range shapes {
		cases := []struct {
			*target
			size int
			ms   []float64
		}{{direct, s.size, nil}, {nginx, s.size, nil}, {proxy, s.size, nil}, {proxy, s.size / 10, nil}}
		for range rounds {
			for i, c := range cases {
				ms, err := s.time(c.target, c.size)
				if err != nil {
					return err
				}
				cases[i].ms = append(cases[i].ms, ms)
			}
		}
		row := []string{s.name, report.Bytes(int64(s.size))}
		for _, c := range cases {
			row = append(row, report.Millis(stats.Median(c.ms)))
		}
		rows = append(rows, row)
	}
	_, err := fmt.Fprint(out, "\n", out.Table(report.Table{Columns: columns("body", "#size", "#direct", "#nginx", "#asiai-proxy", "#at a tenth"), Rows: rows}))
	return err
}
