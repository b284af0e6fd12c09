package powermetrics

import (
	"bufio"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"asiai-proxy/probes/sensor"
)

// maxReportBytes is some fifty times the report of the largest chip.
const maxReportBytes = 4 << 20

// maxMilliwatts is more than any Mac draws, so a higher figure is a fault.
const maxMilliwatts = 1e7

// A report gives the mean watts by rail over the time that ends at its arrival.
type report struct {
	end     time.Time
	elapsed time.Duration
	watts   map[string]float64
}

// readReports parses a stream of property lists. They are cut at their closing tag, since the
// NUL between two comes only with the second. An unfinished last one is dropped.
func readReports(stream io.Reader, each func(report)) error {
	const closing = "</plist>"
	scanner := bufio.NewScanner(stream)
	scanner.Buffer(nil, maxReportBytes)
	scanner.Split(func(data []byte, _ bool) (int, []byte, error) {
		i := bytes.Index(data, []byte(closing))
		if i < 0 {
			return 0, nil, nil
		}
		return i + len(closing), data[:i+len(closing)], nil
	})
	for scanner.Scan() {
		rep, err := parseReport(bytes.TrimLeft(scanner.Bytes(), "\x00\r\n"))
		if err != nil {
			return fmt.Errorf("unreadable report: %w", err)
		}
		each(rep)
	}
	return scanner.Err()
}

// An element is any part of a property list. In a dict, keys and values alternate.
type element struct {
	Text     string    `xml:",chardata"`
	Children []element `xml:",any"`
}

func (e element) get(key string) element {
	for i := 0; i+1 < len(e.Children); i += 2 {
		if e.Children[i].Text == key {
			return e.Children[i+1]
		}
	}
	return element{}
}

func parseReport(document []byte) (report, error) {
	var plist struct {
		Dict element `xml:"dict"`
	}
	if err := xml.Unmarshal(document, &plist); err != nil {
		return report{}, err
	}
	elapsed, err := strconv.ParseInt(plist.Dict.get("elapsed_ns").Text, 10, 64)
	if err != nil || elapsed <= 0 {
		return report{}, errors.New("it has no elapsed_ns")
	}
	rep := report{elapsed: time.Duration(elapsed), watts: map[string]float64{}}
	for _, rail := range []string{sensor.GPU, sensor.CPU, sensor.ANE} {
		milliwatts, err := strconv.ParseFloat(plist.Dict.get("processor").get(rail+"_power").Text, 64)
		// The CPU cannot rest while the tool runs on it; some systems print 0 for a frozen counter.
		if err == nil && milliwatts >= 0 && milliwatts < maxMilliwatts && (milliwatts > 0 || rail != sensor.CPU) {
			rep.watts[rail] = milliwatts / 1e3
		}
	}
	return rep, nil
}

// mean weighs each report by its overlap with the window. A rail needs to be in all of them.
// Under two reports long, or under half covered, a window would be mostly edges and gaps.
func mean(reports []report, from, to time.Time) (map[string]float64, error) {
	length := to.Sub(from)
	joules, seconds := map[string]float64{}, map[string]float64{}
	var covered float64
	for _, rep := range reports {
		end := rep.end.Sub(from)
		overlap := (min(end, length) - max(end-rep.elapsed, 0)).Seconds()
		if overlap <= 0 {
			continue
		}
		if length < 2*rep.elapsed {
			return nil, fmt.Errorf("%v is too short for powermetrics, which reports every %v", length, rep.elapsed)
		}
		covered += overlap
		for rail, watts := range rep.watts {
			joules[rail] += watts * overlap
			seconds[rail] += overlap
		}
	}
	watts := map[string]float64{}
	for rail := range joules {
		if seconds[rail] == covered {
			watts[rail] = joules[rail] / covered
		}
	}
	if len(watts) == 0 || covered < length.Seconds()/2 {
		return nil, errors.New("powermetrics reported no power for most of that time")
	}
	return watts, nil
}
