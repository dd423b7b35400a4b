package catalog

import (
	"errors"
	"fmt"

	"github.com/tau/tau/internal/jsonx"
	"github.com/tau/tau/internal/textfile"
	"github.com/tau/tau/llm"
	"github.com/tau/tau/llm/anthropic"
	"github.com/tau/tau/llm/openai"
)

// connect makes the client of e's wire API.
func (c *Catalog) connect(p *provider, e Entry, auth authority, level llm.Level) (llm.Model, error) {
	http, idle := c.config.HTTPClient, c.config.IdleTimeout
	switch e.API {
	case apiAnthropic:
		compat, err := overlay(anthropic.DefaultCompat(e.Info), e.compat)
		return anthropic.New(anthropic.Config{Model: e.Info, APIKey: auth.key, Headers: auth.headers, HTTPClient: http, IdleTimeout: idle, Compat: compat}), err
	case apiChat:
		compat, err := overlay(openai.DefaultCompat(e.Info), e.compat)
		config := openai.Config{Model: e.Info, APIKey: auth.key, Headers: auth.headers, HTTPClient: http, IdleTimeout: idle, Compat: compat, Extra: map[string]any{}}
		for name, value := range merged(e.sampling, e.levelSampling[level]) {
			config.Extra[name] = value
		}
		return openai.NewChat(config), err
	}
	return nil, fmt.Errorf("tau has no client for the API %q", e.API)
}

// overlay lays the "compat" of models.json over a client's defaults.
func overlay[T any](compat T, fields object) (*T, error) {
	if len(fields) == 0 {
		return &compat, nil
	}
	text, err := jsonx.Marshal(fields)
	if err == nil {
		err = textfile.DecodeJSON("", string(text), &compat)
	}
	if err != nil {
		return nil, fmt.Errorf(`"compat" in models.json: %w`, errors.Unwrap(err))
	}
	return &compat, nil
}
