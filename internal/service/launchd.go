package service

import (
	"encoding/xml"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

const label = "asiai-proxy"

func launchd(home string, uid int) Manager {
	file, domain := filepath.Join(home, "Library", "LaunchAgents", label+".plist"), fmt.Sprint("gui/", uid)
	stop := []string{"launchctl", "unload", file}
	return Manager{
		File:      file,
		Logs:      func(d Definition) string { return d.LogFile },
		render:    renderPlist,
		start:     []step{{args: stop, mayFail: true}, {args: []string{"launchctl", "bootstrap", domain, file}}},
		running:   []step{{args: []string{"launchctl", "print", domain + "/" + label}}},
		stop:      []step{{args: stop}},
		isRunning: func(output string) bool { return strings.Contains(output, "state = running") },
	}
}

// An agent is throttled unless it is Interactive, and a throttled proxy would distort its own timings.
// The umask is 077, in decimal.
func renderPlist(d Definition) string {
	element := func(name, text string) string {
		var escaped strings.Builder
		_ = xml.EscapeText(&escaped, []byte(text)) // into memory
		return "<" + name + ">" + escaped.String() + "</" + name + ">"
	}
	var command, environment strings.Builder
	// launchd opens the log once, for the report of a crash. The proxy's own messages follow its name.
	for _, arg := range append(slices.Clip(d.Command), "--log="+d.LogFile) {
		command.WriteString(element("string", arg))
	}
	for _, variable := range d.Environment {
		name, value, _ := strings.Cut(variable, "=")
		environment.WriteString(element("key", name) + element("string", value))
	}
	return fmt.Sprintf(xml.Header+`<plist version="1.0"><dict>
<key>Label</key>%s
<key>ProgramArguments</key><array>%s</array>
<key>EnvironmentVariables</key><dict>%s</dict>
<key>RunAtLoad</key><true/>
<key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
<key>ProcessType</key><string>Interactive</string>
<key>ExitTimeOut</key><integer>%.0f</integer>
<key>Umask</key><integer>63</integer>
<key>StandardErrorPath</key>%s
</dict></plist>
`, element("string", label), &command, &environment, d.StopTime.Seconds(), element("string", d.LogFile))
}
