package main

import (
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func (u *user) write(name, content string) {
	u.Helper()
	u.succeed(os.MkdirAll(filepath.Dir(filepath.Join(u.home, name)), 0o700))
	u.succeed(os.WriteFile(filepath.Join(u.home, name), []byte(content), 0o600))
}

func TestNoOutputReplacesAnInput(t *testing.T) {
	u := newUser(t)
	const only = `{"prompt":"my only copy"}`
	u.write("in.json", only)
	u.write("settings.md", "")
	u.succeed(os.Symlink("in.json", filepath.Join(u.home, "link.json")))
	u.run("doctor", 0) // which makes the database
	for _, args := range []string{
		"bench -p code,in.json --export in.json", "replay in.json --export ./link.json", "validate --config settings.md --export settings.md",
		"serve --record asiai.db", "serve --log asiai.db",
	} {
		u.run(args, exitUsage, "would be lost")
	}
	u.run("replay in.json --force --export out.json", 0)
	if info, err := os.Stat(filepath.Join(u.home, "out.json")); err != nil || info.Mode() != 0o600 || u.file("in.json") != only {
		t.Errorf("the export is %v (%v), and the input %q", info, err, u.file("in.json"))
	}
}

func TestServesFilesFollowTheirNames(t *testing.T) {
	// Under nohup the program would inherit an ignored SIGHUP, and rightly run on. A handled one is not inherited.
	_, stop := signal.NotifyContext(t.Context(), syscall.SIGHUP)
	defer stop()
	u := newUser(t)
	p := u.start(u.command("serve", "--record", "traffic.jsonl"))
	u.chat(p, 3, nil)
	u.awaitStored("ok")
	for _, name := range []string{"asiai.db", "traffic.jsonl"} {
		u.succeed(os.Rename(filepath.Join(u.home, name), filepath.Join(u.home, "old-"+name)))
	}
	u.chat(p, 3, nil)
	u.chat(p, 3, nil)
	u.succeed(p.Stop(syscall.SIGHUP)) // as when its terminal is closed
	u.wantStored("ok ok")
	if before, after := u.file("old-traffic.jsonl"), u.file("traffic.jsonl"); strings.Count(before+after, "\n") != 3 || strings.Count(after, "\n") < 2 {
		t.Errorf("recorded %q, and then %q", before, after)
	}
	if !strings.Contains(p.Log.String(), "moved or deleted") {
		t.Error(p.Log.String())
	}

	p = u.start(u.command("serve", "--keep-requests", "1"))
	_, err := p.Log.Await("deletes the oldest 1 of the 2")
	u.succeed(err)
	u.wantStored("ok ok")
	u.succeed(p.Stop(os.Interrupt))
	u.succeed(os.Rename(filepath.Join(u.home, "old-asiai.db"), filepath.Join(u.home, "asiai.db")))
	u.wantStored("ok")
}

func TestAProxyIsNotTakenForItsEngine(t *testing.T) {
	u := newUser(t)
	p := u.start(u.command("serve"))
	onItsPort := " --detect-ports " + p.URL[strings.LastIndex(p.URL, ":")+1:]
	u.run("monitor"+onItsPort, 0, u.engine.URL)
	for _, engine := range []string{onItsPort, " --upstream " + p.URL + "/_asiai/to/simulated"} {
		u.run("bench --quick --force --max-tokens 8"+engine, 0, "simulated")
		u.run("validate -r 1 --force --max-tokens 8"+engine, 0, "direct stream")
	}
	u.succeed(p.Stop(os.Interrupt))
	u.wantStored("")
}

func TestSettingsMeanWhatTheySay(t *testing.T) {
	u := newUser(t)
	u.env = append(u.env, "HOME="+filepath.Join(u.home, "home"), "ASIAI_CONFIG=~/c.toml")
	u.write("home/p.txt", "one two")
	const shared = "model = 'absent'\nexport = '~/r.md'\nrecord = '~/t.jsonl'\nprompts = ['~/p.txt']\n"
	u.write("home/c.toml", shared)
	p := u.start(u.command("serve"))
	u.chat(p, 3, nil)
	u.succeed(p.Stop(os.Interrupt))
	u.run("bench -m sim -r 1 --force --max-tokens 8", 0, "1 prompt from p.txt")
	if recorded, exported := u.file("home/t.jsonl"), u.file("home/r.md"); recorded == "" || exported == "" {
		t.Errorf("recorded %q and exported %q", recorded, exported)
	}
	u.env = append(u.env, "ASIAI_MODEL=absent")
	u.wantStored("ok")
	u.write("home/c.toml", shared+"[history]\nmodel = 'absent'")
	u.run("history --live", 0, "Showing only --model absent, as ", "c.toml", "No stored request")
}
