package simengine

import (
	"slices"
	"sync"
)

const (
	bytesPerToken = 4
	cachedPrompts = 4
)

// promptCache remembers the last few prompts, as an engine's slots do.
type promptCache struct {
	mu     sync.Mutex
	recent []string
}

// admit returns a prompt's tokens and how many of them need no processing. The last one always does.
func (c *promptCache) admit(prompt string) (tokens, cached int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	tokens = len(prompt)/bytesPerToken + 1
	for _, earlier := range c.recent {
		same := 0
		for same < min(len(earlier), len(prompt)) && earlier[same] == prompt[same] {
			same++
		}
		cached = max(cached, same/bytesPerToken)
	}
	c.recent = append(c.recent, prompt)
	if len(c.recent) > cachedPrompts {
		c.recent = slices.Delete(c.recent, 0, 1)
	}
	return tokens, cached
}
