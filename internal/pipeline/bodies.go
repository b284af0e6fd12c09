package pipeline

import "fmt"

// maxHeld bounds the bodies that are on their way to the recording.
const maxHeld = 256 << 20

// hold copies a body, which the relay is about to reuse. It returns nil if there is no room.
func (p *Pipeline) hold(body []byte) []byte {
	if p.held.Add(int64(len(body))) > maxHeld {
		p.release(body)
		p.sparse.Warn("full", fmt.Sprintf("A request is missing from the recording: those under way already hold %d MiB. Traffic is not affected.", maxHeld>>20))
		return nil
	}
	return append([]byte{}, body...)
}

func (p *Pipeline) release(body []byte) { p.held.Add(-int64(len(body))) }

func (p *Pipeline) releaseAll(batch []entry) {
	for _, r := range batch {
		p.release(r.body)
	}
}

func (p *Pipeline) writeRecording(batch []entry) error {
	defer p.releaseAll(batch)
	for _, r := range batch {
		if err := p.Record(r.rec, r.body); err != nil {
			return err
		}
	}
	return nil
}
