package main

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"asiai-proxy/internal/dev/launch"
	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/simengine"
)

// These tests run the program as a process, for what only a process has: signals, pipes and exit codes.

const asProgram = "TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	os.Exit(m.Run())
}

// A user has a home of their own, and a reference engine in place of the usual ports.
type user struct {
	*testing.T
	home   string
	engine *simengine.Engine
	env    []string
}

func newUser(t *testing.T) *user {
	t.Parallel()
	engine, err := simengine.Start(simengine.Model{Name: "sim", Interval: 2 * time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { engine.Close() })
	port := engine.URL[strings.LastIndex(engine.URL, ":")+1:]
	return &user{T: t, home: t.TempDir(), engine: engine, env: []string{asProgram + "=1", "ASIAI_DETECT_PORTS=" + port}}
}

func (u *user) command(args ...string) *exec.Cmd {
	self, _ := os.Executable()
	command := exec.Command(self, args...)
	command.Dir, command.Env = u.home, launch.Environment(u.home, u.env...)
	return command
}

// run requires the exit code, and each of said in the output.
func (u *user) run(args string, code int, said ...string) string {
	u.Helper()
	command := u.command(strings.Fields(args)...)
	output, _ := command.CombinedOutput()
	if command.ProcessState.ExitCode() != code {
		u.Errorf("%s: %v, want %d:\n%s", args, command.ProcessState, code, output)
	}
	for _, want := range said {
		if !strings.Contains(string(output), want) {
			u.Errorf("%s: no %q in:\n%s", args, want, output)
		}
	}
	return string(output)
}

func (u *user) start(command *exec.Cmd) *launch.Proxy {
	u.Helper()
	p, err := launch.Serve(command)
	u.succeed(err)
	u.Cleanup(func() { _ = p.Stop(os.Kill) })
	return p
}

func (u *user) succeed(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u *user) chat(p *launch.Proxy, tokens int, header http.Header) {
	u.Helper()
	body := fmt.Sprintf(`{"model":"sim","stream":true,"max_tokens":%d,"messages":[{"content":"SECRET"}]}`, tokens)
	if reply, err := p.Chat(body, header); !strings.Contains(reply, "[DONE]") {
		u.Errorf("the reply is %q, %v", reply, err)
	}
}

func (u *user) outcomes(jsonLines string) string {
	var outcomes []string
	for line := range strings.Lines(jsonLines) {
		var r record.Record
		u.succeed(json.Unmarshal([]byte(line), &r))
		outcomes = append(outcomes, string(r.Outcome))
	}
	return strings.Join(outcomes, " ")
}

func (u *user) wantStored(want string) {
	u.Helper()
	stored, err := u.command("history", "--live", "--json").Output()
	u.succeed(err)
	if u.outcomes(string(stored)) != want {
		u.Errorf("stored: %q, want %q", u.outcomes(string(stored)), want)
	}
}

func (u *user) awaitStored(want string) {
	u.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		if stored, _ := u.command("history", "--live", "--json").Output(); u.outcomes(string(stored)) == want {
			return
		}
	}
	u.wantStored(want)
}

func (u *user) awaitHealth(p *launch.Proxy, part string) {
	want.Eventually(u, part, func() bool {
		health, err := p.Get("/_asiai/health")
		u.succeed(err)
		return strings.Contains(health, part)
	})
}

func TestSIGTERMLosesNothingEvenWithADeadCollector(t *testing.T) {
	u := newUser(t)
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	u.succeed(err)
	defer silent.Close()
	var printed launch.Output
	command := u.command("--json", "--grace", "1h", "--otlp", silent.Addr().String())
	command.Stdout = &printed
	p := u.start(command)
	u.chat(p, 3, http.Header{"Authorization": {"Bearer SECRET"}})
	u.awaitHealth(p, `"active_requests": 0`)

	hang, finished := http.Header{}, make(chan struct{})
	simengine.Script{Fault: simengine.Hang, After: 1}.Attach(hang)
	go func() { _, _ = p.Chat(`{"stream":true}`, hang) }()
	u.awaitHealth(p, `"active_requests": 1`)
	go func() {
		defer close(finished)
		u.chat(p, 1000, nil)
	}()
	u.awaitHealth(p, `"active_requests": 2`)
	u.succeed(p.Process.Signal(syscall.SIGTERM))
	<-finished
	// The client has its reply a moment before the proxy notes the end.
	_, err = printed.Await(`(?s)("outcome":"ok".*){2}`)
	u.succeed(err)
	u.succeed(p.Stop(os.Interrupt))

	if got := u.outcomes(printed.String()); got != "ok ok cancelled" {
		t.Errorf("printed: %s", got)
	}
	u.wantStored("ok cancelled ok")
	kept, _ := os.ReadFile(filepath.Join(u.home, "asiai.db"))
	if all := string(kept) + printed.String() + p.Log.String(); strings.Contains(all, "SECRET") || strings.Contains(all, simengine.Word(1)) {
		t.Error("a prompt, a reply or a key was kept")
	}
}

func TestRecordsAreOnDiskWithoutAnExit(t *testing.T) {
	u := newUser(t)
	p := u.start(u.command("serve"))
	u.chat(p, 3, nil)
	u.awaitStored("ok")
	_ = p.Stop(os.Kill)
	u.wantStored("ok")
	u.run("history --live --model sim --since 1d", 0, "simulated  sim  TTFT", "3 out")
	u.run("history "+strings.Split(u.run("history --live --json", 0), `"`)[3], 0, "3 out")
	u.run("history --live --demo", 0, "No stored request")
}

func TestTrafficFlowsWithoutTerminalOrDatabase(t *testing.T) {
	u := newUser(t)
	blocked := filepath.Join(u.home, "file")
	u.succeed(os.WriteFile(blocked, nil, 0o600))
	reader, writer, err := os.Pipe()
	u.succeed(err)
	defer writer.Close()
	reader.Close()
	command := u.command("serve", "--data-dir", filepath.Join(blocked, "data"))
	command.Stdout = writer
	p := u.start(command)
	u.chat(p, 3, nil)
	_, err = p.Log.Await(`(?s)(Writing records to the \w+ fails.*){2}`)
	u.succeed(err)
	u.chat(p, 3, nil)

	u.succeed(os.Remove(blocked))
	u.succeed(p.Stop(os.Interrupt))
	u.env = append(u.env, "ASIAI_DATA_DIR="+filepath.Join(blocked, "data"))
	if strings.Count(p.Log.String(), " fails: ") != 2 {
		t.Error(p.Log.String())
	}
	u.wantStored("ok ok")
}

func TestWrongUsageNamesItself(t *testing.T) {
	u := newUser(t)
	for args, said := range map[string]string{
		"serv":                              `Did you mean this?`,
		"serve --lisen :1":                  "unknown flag: --lisen",
		"serve extra":                       `"extra"`,
		"--listen nonsense":                 "give HOST:PORT",
		"--listen 0.0.0.0:0":                "set --api-key, or --no-api-key",
		"--listen :0":                       "set --api-key, or --no-api-key",
		"--upstream ftp://x":                "must be http or https",
		"--upstream a=x:1 --upstream a=x:2": `named "a"`,
		"--upstream-key SECRET":             "takes NAME=KEY",
		"--upstream-key nobody=SECRET":      `for "nobody"`,
		"--log a --record ./a":              "name one file",
		"--tls-cert x":                      "go together",
		"--otlp tcp://x":                    "http or https URL",
		"--config missing.toml":             "missing.toml",
		"history --live --since lately":     "such as 90m, 24h or 7d",
		"service install --listen :1":       "set --api-key",
	} {
		if output := u.run(args, exitUsage, said, "--help"); strings.Contains(output, "SECRET") {
			t.Errorf("%s repeats a key: %s", args, output)
		}
	}
	u.run("--listen "+strings.TrimPrefix(u.engine.URL, "http://"), exitFailed, "is in use")
}

func TestFlagsBeatVariablesWhichBeatTheFile(t *testing.T) {
	u := newUser(t)
	write := func(content string) { u.write(filepath.Join(program, "config.toml"), content) }
	named := func(name string) string { return name + "=" + u.engine.URL }
	write("\ufeff# as Windows saves it\r\nUpstream = ['" + named("top") + "']\r\nAPI_KEY = 'x'\r\n\r\n[Doctor]\r\nupstream = '" + named("table") + "'\r\n")
	u.run("monitor", 0, "top  http")
	u.run("doctor", 0, "table: http")
	u.env = append(u.env, "ASIAI_UPSTREAM="+named("one")+", "+named("two"))
	u.run("monitor", 0, "one  http", "two  http")
	if output := u.run("monitor --upstream "+named("flag"), 0, "flag  http"); strings.Contains(output, "two  http") {
		t.Error(output)
	}
	for content, said := range map[string]string{
		"lisen = 1":             `unknown key "lisen"; accepted here: `,
		"[monitor]\nlisten = 1": `unknown key "listen"`,
		"[serf]\nlisten = 1":    "no command is named [serf]",
		"\nwatch = yes":         "line 2",
		"watch = 'often'":       `"often" is not a valid bool`,
		"watch = [true]":        "takes one value",
	} {
		write(content)
		u.run("monitor", exitUsage, "config.toml", said)
	}
}

func TestMonitorAndDoctor(t *testing.T) {
	u := newUser(t)
	u.run("monitor --demo", 0, "GPU 0.500 W (simulated)", "nominal (speed limit 100%, derived)", "sim-fast  loaded")
	u.run("monitor --json", 0, `"name": "simulated"`, `"host"`)
	u.run("doctor", 0, "ok       simulated: http", "0 live requests", "no endpoint is set")
	u.run("doctor --demo --dump-sensors", 0, "simulated")

	u.succeed(os.WriteFile(filepath.Join(u.home, "asiai.db"), []byte(strings.Repeat("damaged", 999)), 0o600))
	u.env = append(u.env, "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT="+u.engine.URL)
	u.run("doctor --upstream https"+strings.TrimPrefix(u.engine.URL, "http"), exitFailed,
		"try http://", "keeps the file under another name", "Start the Collector", "3 checks failed")
}

func TestServiceKeepsKeysOffItsCommandLine(t *testing.T) {
	u := newUser(t)
	for _, manager := range []string{"systemctl", "launchctl"} {
		u.succeed(os.Symlink("/usr/bin/true", filepath.Join(u.home, manager)))
	}
	u.env = append(u.env, "HOME="+u.home, "PATH="+u.home, "OTEL_EXPORTER_OTLP_HEADERS=team=SECRET")
	said := u.run("service install --api-key SECRET --data-dir relative --upstream a=x:1 --upstream b=x:2", 0)
	definition, err := os.ReadFile(strings.Fields(said)[1])
	u.succeed(err)
	for _, want := range []string{"--upstream=a=x:1", "--upstream=b=x:2", "/relative", "ASIAI_API_KEY", "team=SECRET"} {
		if !strings.Contains(string(definition), want) || strings.Contains(string(definition), "--api-key") {
			t.Errorf("no %q, or a key as a flag, in:\n%s", want, definition)
		}
	}
	u.run("service status --json", exitFailed, `"installed": true`)
	u.run("service uninstall", 0, "removed")
	u.run("service uninstall", 0, "not installed")
}

func TestEveryCommandHasExamples(t *testing.T) {
	for pending := newApp(nil, nil).rootCommand().Commands(); len(pending) > 0; pending = pending[1:] {
		pending = append(pending, pending[0].Commands()...)
		if !strings.Contains(pending[0].Example, pending[0].CommandPath()) {
			t.Errorf("%s has none", pending[0].CommandPath())
		}
	}
}
