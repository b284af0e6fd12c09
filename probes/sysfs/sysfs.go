// Package sysfs reads Linux's sensors and processes from the files under /sys and /proc.
// It takes their common root as a parameter, and so runs on fixtures anywhere.
package sysfs

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"asiai-proxy/probes/sensor"
)

// A dir is a directory of the kernel's small text files.
type dir string

func (d dir) sub(name string) dir { return dir(filepath.Join(string(d), name)) }

func (d dir) name() string { return filepath.Base(string(d)) }

// list returns the entries whose names match the pattern.
func (d dir) list(pattern string) (found []dir) {
	entries, _ := os.ReadDir(string(d)) // a class that the kernel lacks has no directory
	for _, entry := range entries {
		if ok, _ := filepath.Match(pattern, entry.Name()); ok {
			found = append(found, d.sub(entry.Name()))
		}
	}
	return found
}

func (d dir) read(file string) (string, error) {
	content, err := os.ReadFile(string(d.sub(file)))
	return strings.TrimSpace(string(content)), err
}

// text returns the file's content, or nothing.
func (d dir) text(file string) string {
	text, _ := d.read(file)
	return text
}

func (d dir) number(file string) (int64, error) {
	text, err := d.read(file)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(text, 10, 64)
}

// optional returns the file's number, or nil.
func (d dir) optional(file string) *int64 {
	if n, err := d.number(file); err == nil {
		return &n
	}
	return nil
}

func (d dir) dump(w *bytes.Buffer, files ...string) {
	for _, file := range files {
		if text, err := d.read(file); err == nil {
			fmt.Fprintf(w, "%s\t%s\n", d.sub(file), text)
		}
	}
}

// field returns the value of the first line of the form "key: value" or "key=value".
func field(text, key, separator string) string {
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(line, separator); ok && strings.TrimSpace(name) == key {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// kibibytes returns, in bytes, a field such as "MemTotal: 1024 kB".
func kibibytes(text, key string) (int64, bool) {
	n, err := strconv.ParseInt(strings.TrimSuffix(field(text, key, ":"), " kB"), 10, 64)
	return n << 10, err == nil
}

// Probes returns the sensors under a root.
func Probes(root string) []sensor.Probe {
	d := dir(root)
	return []sensor.Probe{
		{Name: "AMD GPU power", Energy: true, Open: d.openAMDPower},
		{Name: "CPU power (RAPL)", Energy: true, Open: d.openRAPL},
		{Name: "AMD GPU heat and memory", Open: d.openAMDState},
		{Name: "thermal zones", Open: d.openThermalZones},
		{Name: "memory pressure", Open: d.openPressure},
		{Name: "memory and swap", Open: d.openMemory},
		{Name: "swap traffic", Often: true, Open: d.openSwapTraffic},
		{Name: "battery", Every: 5 * time.Second, Open: d.openBattery},
		{Name: "power mode", Every: 5 * time.Second, Open: d.openPowerMode},
	}
}

// Host identifies the machine. What cannot be read stays empty.
func Host(root string) sensor.Host {
	d := dir(root)
	memory, _ := kibibytes(d.text("proc/meminfo"), "MemTotal")
	system := cmp.Or(strings.Trim(field(d.text("etc/os-release"), "PRETTY_NAME", "="), `"'`), "Linux")
	if kernel := d.text("proc/sys/kernel/osrelease"); kernel != "" {
		system += ", kernel " + kernel
	}
	return sensor.Host{
		// ARM kernels name no model of processor, but boards name themselves.
		Chip:        cmp.Or(field(d.text("proc/cpuinfo"), "model name", ":"), strings.TrimRight(d.text("proc/device-tree/model"), "\x00")),
		OSVersion:   system,
		MemoryBytes: memory,
	}
}

const nothingToFix = "None is needed."
