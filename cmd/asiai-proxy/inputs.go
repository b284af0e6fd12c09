package main

import (
	"fmt"

	"asiai-proxy/internal/private"
	"asiai-proxy/internal/stack"
)

// spare refuses an output that would destroy one of a command's inputs, or a file that every command reads.
func (a *app) spare(inputs []string, output string) error {
	shared := []string{
		a.configPath(),
		stack.Options{DataDir: a.dataDir}.NewStore().Path,
		stack.Options{DataDir: a.dataDir, Demo: true}.NewStore().Path,
	}
	for _, input := range append(shared, inputs...) {
		if private.Same(input, output) {
			return fmt.Errorf("%s is a file that this command reads, and would be lost; choose another name", output)
		}
	}
	return nil
}
