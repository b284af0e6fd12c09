//go:build linux

package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"asiai-proxy/internal/dev/launch"
)

const nginxConfig = `daemon off; master_process off; pid nginx.pid; error_log stderr; events { worker_connections 4096; }
http { access_log off; client_body_temp_path body; proxy_temp_path proxy; client_max_body_size 0;
  fastcgi_temp_path f; uwsgi_temp_path u; scgi_temp_path s;
  client_body_buffer_size 1m; upstream engine { server %s; keepalive 256; }
  server { listen %s; location /upload { proxy_pass http://engine; proxy_request_buffering off; }
    location / { proxy_pass http://engine; proxy_http_version 1.1; proxy_set_header Connection ""; proxy_buffering off; } } }`

// A target is one running proxy, or with no process the engine itself.
type target struct {
	addr, dir string
	cmd       *exec.Cmd
	startup   time.Duration // until it accepted a connection
}

func startNginx(engine string) (*target, error) {
	return start(func(t *target) (*exec.Cmd, error) {
		config := fmt.Appendf(nil, nginxConfig, engine, t.addr)
		return exec.Command("nginx", "-p", ".", "-c", "nginx.conf"), os.WriteFile(filepath.Join(t.dir, "nginx.conf"), config, 0o600)
	})
}

// startProxy runs the program as users do: measuring, printing, storing and exporting.
func startProxy(program string, engines ...string) (*target, error) {
	return start(func(t *target) (*exec.Cmd, error) {
		cmd := exec.Command(program, "serve", "--listen", t.addr)
		for _, engine := range engines {
			cmd.Args = append(cmd.Args, "--upstream", engine)
		}
		cmd.Env = launch.Environment(t.dir, "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf", "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+engines[0])
		return cmd, nil
	})
}

func start(command func(*target) (*exec.Cmd, error)) (*target, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	t := &target{addr: free.Addr().String()}
	free.Close()
	if t.dir, err = os.MkdirTemp("", "perf-"); err != nil {
		return nil, err
	}
	log, logErr := os.Create(filepath.Join(t.dir, "log"))
	t.cmd, err = command(t)
	if err := errors.Join(logErr, err); err != nil {
		return nil, err
	}
	defer log.Close()
	t.cmd.Dir, t.cmd.Stdout, t.cmd.Stderr = t.dir, log, log
	t.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	began := time.Now()
	if err := t.cmd.Start(); err != nil {
		return nil, err
	}
	for ; time.Since(began) < patience; time.Sleep(time.Millisecond) {
		if conn, err := net.Dial("tcp", t.addr); err == nil {
			t.startup = time.Since(began)
			return t, conn.Close()
		}
	}
	said, _ := os.ReadFile(log.Name())
	t.stop()
	return nil, fmt.Errorf("%s did not listen:\n%s", t.cmd.Path, said)
}

func (t *target) stop() {
	if t != nil && t.cmd != nil {
		_, _, _ = t.cmd.Process.Kill(), t.cmd.Wait(), os.RemoveAll(t.dir)
	}
}

// cpu and mib give 0 for the engine itself. A process that has died fails its next request.

func (t *target) cpu() (used time.Duration) {
	if t.cmd != nil {
		used, _ = launch.CPU(t.cmd.Process.Pid)
	}
	return used
}

func (t *target) mib(figure string) float64 {
	if t.cmd == nil {
		return 0
	}
	kib, _ := launch.MemoryKiB(t.cmd.Process.Pid, figure)
	return float64(kib) / 1024
}
