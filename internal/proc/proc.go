// Package proc starts a process so that it and all that it starts can be ended
// together, and do end when this program does, even if it is killed.
package proc

import (
	"os/exec"
	"sync"
)

// A Group is a process and its descendants. It is safe for concurrent use.
type Group struct {
	mu     sync.Mutex
	closed bool
	handle handle
}

// Start starts cmd without a controlling terminal. The caller waits for cmd as
// usual, and must close the group.
func Start(cmd *exec.Cmd) (*Group, error) {
	h, err := start(cmd)
	if err != nil {
		return nil, err
	}
	return &Group{handle: h}, nil
}

// Alive reports whether a process of the group still runs. If none does, it closes the group.
func (g *Group) Alive() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed && !g.handle.alive() {
		g.closed = true
		g.handle.release()
	}
	return !g.closed
}

// Close kills what is left of the group. It may be called more than once.
func (g *Group) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed {
		g.closed = true
		g.handle.kill()
		g.handle.release()
	}
}
