package graph

import (
	"context"
	"errors"
	"sync"
)

// A Store keeps the latest checkpoint of each run. Each save raises the run's
// revision by one, so that of two processes on one run only one can go on.
type Store interface {
	// LoadCheckpoint returns nil and 0 if there is none.
	LoadCheckpoint(ctx context.Context, id string) (data []byte, revision int, err error)
	// SaveCheckpoint replaces the checkpoint of that revision, or with nil data
	// removes it. If the store holds another revision, the error is [ErrConflict].
	SaveCheckpoint(ctx context.Context, id string, revision int, data []byte) error
}

// ErrConflict says that a run's id is taken, or that another caller has resumed it.
var ErrConflict = errors.New("another run has this id: resume it, or choose a new id")

// Memory is a Store that lasts as long as the process. The zero value is ready for use.
type Memory struct {
	mu   sync.Mutex
	runs map[string]saved
}

type saved struct {
	data     []byte
	revision int
}

// LoadCheckpoint implements [Store].
func (m *Memory) LoadCheckpoint(_ context.Context, id string) ([]byte, int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.runs[id].data, m.runs[id].revision, nil
}

// SaveCheckpoint implements [Store].
func (m *Memory) SaveCheckpoint(_ context.Context, id string, revision int, data []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.runs[id].revision != revision:
		return ErrConflict
	case data == nil:
		delete(m.runs, id)
	case m.runs == nil:
		m.runs = map[string]saved{id: {data, revision + 1}}
	default:
		m.runs[id] = saved{data, revision + 1}
	}
	return nil
}
