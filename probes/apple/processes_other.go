//go:build !darwin

package apple

import (
	"errors"

	"asiai-proxy/probes/process"
)

func listProcesses() ([]process.Process, error) { return nil, errors.ErrUnsupported }

func rawProcArgs(int) []byte { return nil }
