package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"

	"github.com/tau/tau/llm"
)

// Open returns a client for e. It finds its key anew for each request, so a
// login or a replaced key file holds at once, and a missing key fails only then.
func (c *Catalog) Open(e Entry) llm.Model {
	if e.ready != nil {
		return e.ready
	}
	return &model{catalog: c, entry: e}
}

type model struct {
	catalog *Catalog
	entry   Entry

	mu    sync.Mutex
	last  llm.Model // made for auth and level
	auth  authority
	level llm.Level
}

func (m *model) Info() llm.Info { return m.entry.Info }

func (m *model) Generate(ctx context.Context, req llm.Request) (llm.Message, error) {
	if err := m.entry.Check(); err != nil {
		return llm.Message{}, err // or else the key would go to the API's own vendor
	}
	if req.Temperature == nil && strings.HasPrefix(m.entry.Provider, "minimax") {
		req.Temperature = new(1.0) // what MiniMax tunes its models for
	}
	reply, err := m.generate(ctx, req)
	if errors.Is(err, llm.ErrAuth) && m.catalog.forget() {
		return m.generate(ctx, req) // a command's token may have expired
	}
	return reply, err
}

func (m *model) generate(ctx context.Context, req llm.Request) (llm.Message, error) {
	p, err := m.catalog.provider(m.entry.Provider)
	if err != nil {
		return llm.Message{}, err
	}
	auth, err := m.catalog.authorise(ctx, p, m.entry)
	if err != nil {
		return llm.Message{}, err
	}
	client, err := m.client(p, auth, req.Thinking)
	if err != nil {
		return llm.Message{}, err
	}
	return client.Generate(ctx, req)
}

// client keeps the last one, which has the tools ready encoded.
func (m *model) client(p *provider, auth authority, level llm.Level) (llm.Model, error) {
	level = cmp.Or(level, llm.LevelOff)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.last != nil && m.level == level && m.auth.key == auth.key && maps.Equal(m.auth.headers, auth.headers) {
		return m.last, nil
	}
	client, err := m.catalog.connect(p, m.entry, auth, level)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", m.entry, err)
	}
	m.last, m.auth, m.level = client, auth, level
	return client, nil
}
