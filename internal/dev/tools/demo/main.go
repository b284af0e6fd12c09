// Demo starts the proxy on the reference engine, sends it a few requests and lets it print their
// measurements. Its argument is the built program.
package main

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"strings"

	"asiai-proxy/internal/dev/launch"
	"asiai-proxy/internal/simengine"
	"asiai-proxy/proxy"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: demo PROGRAM")
	}
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("\nTo keep it running and see its page: %s serve --demo\nIn front of your own engines:        %[1]s\n", os.Args[1])
}

func run(program string) error {
	home, err := os.MkdirTemp("", "asiai-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)
	command := exec.Command(program, "serve", "--demo")
	command.Env, command.Stdout = launch.Environment(home), os.Stdout
	p, err := launch.Serve(command)
	if err != nil {
		return err
	}
	fmt.Print("Requests to a simulated engine: a chat, an agent's three turns, and a stream that breaks.\n\n")
	return errors.Join(send(p), p.Stop(os.Interrupt))
}

func send(p *launch.Proxy) error {
	rules := strings.Repeat("Keep each change small, and run the tests. ", 300)
	const (
		first  = `{"role":"user","content":"Fix the build."}`
		second = first + `,{"role":"assistant","content":"Done."},{"role":"user","content":"Now add a test."}`
		third  = second + `,{"role":"assistant","content":"Added."},{"role":"user","content":"Commit it."}`
	)
	system := func(clock string) string { return `{"role":"system","content":"It is ` + clock + `. ` + rules + `"},` }
	for _, request := range []struct {
		client, model, messages string
		script                  simengine.Script
	}{
		{client: "chat", model: "sim-fast", messages: `{"role":"user","content":"Why is the sky blue?"}`},
		{client: "agent", model: "sim-slow", messages: system("09:00") + first},
		{client: "agent", model: "sim-slow", messages: system("09:00") + second},
		{client: "agent", model: "sim-slow", messages: system("09:01") + third},
		{client: "chat", model: "sim-fast", messages: first, script: simengine.Script{Fault: simengine.Cut, After: 40}},
	} {
		header := http.Header{proxy.ClientHeader: {request.client}}
		request.script.Attach(header)
		body := fmt.Sprintf(`{"model":%q,"stream":true,"max_tokens":128,"messages":[%s]}`, request.model, request.messages)
		if _, err := p.Chat(body, header); err != nil && request.script.Fault == "" {
			return err
		}
	}
	return nil
}
