package catalog

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tau/tau/llm"
)

// Open returns a client for e. It finds its key anew for each request, so a
// login or a replaced key file holds at once, and a missing key fails only then.
func (c *Catalog) Open(e Entry) llm.Model {
	if e.ready != nil {
		return e.ready
	}
	return &model{c, e}
}

type model struct {
	catalog *Catalog
	entry   Entry
}

func (m *model) Info() llm.Info { return m.entry.Info }

func (m *model) Generate(ctx context.Context, req llm.Request) (llm.Message, error) {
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

func (m *model) client(*provider, authority, llm.Level) (llm.Model, error) {
	return nil, fmt.Errorf("%s: tau has no client for the API %q", m.entry, m.entry.API)
}
