package pipeline

// ActiveByEngine counts the requests under way for each engine's name.
func (p *Pipeline) ActiveByEngine() map[string]int {
	p.mu.Lock()
	defer p.mu.Unlock()
	counts := map[string]int{}
	for f := range p.active {
		counts[f.began.Engine]++
	}
	return counts
}
