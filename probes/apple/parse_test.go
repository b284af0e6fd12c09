package apple

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"asiai-proxy/probes/sensor"
)

func TestPowerMode(t *testing.T) {
	for settings, want := range map[string]sensor.PowerMode{
		"Currently in use:\n standby  1\n lowpowermode         1\n": sensor.LowPower,
		" powernap 1\n powermode            2\n":                    sensor.HighPower,
		" powermode 0":                                              sensor.AutomaticPower,
		" powermode\n hibernatemode 3\n":                            "",
	} {
		if got := powerMode(settings); got != want {
			t.Errorf("%q gave %q, want %q", settings, got, want)
		}
	}
}

func FuzzProcArgsAreToldFromTheEnvironment(f *testing.F) {
	f.Add("ollama\x00serve", uint8(3))
	f.Add("llama-server\x00\x00--port\x008080\x00", uint8(0))
	f.Fuzz(func(t *testing.T, line string, padding uint8) {
		parseProcArgs([]byte(line)) // as raw bytes, it must not panic
		args := strings.Split("x"+line, "\x00")
		raw := binary.LittleEndian.AppendUint32(nil, uint32(len(args))) //nolint:gosec // a short list
		raw = append(raw, "/bin/x\x00"+strings.Repeat("\x00", int(padding))+"x"+line+"\x00KEY=secret\x00\x00ptr_munge=\x00"...)
		if got, environ := parseProcArgs(raw); !slices.Equal(got, args) || !slices.Equal(environ, []string{"KEY=secret"}) {
			t.Errorf("got %q and %q, want %q", got, environ, args)
		}
	})
}
