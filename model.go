package tau

import (
	"context"
	"slices"

	"github.com/tau/tau/agent"
	"github.com/tau/tau/llm"
	"github.com/tau/tau/session"
)

// Model returns the current model, or nil.
func (s *Session) Model() llm.Model { return s.Config().Model }

// SetModel changes the model, from the next call on. History records it with the next message.
func (s *Session) SetModel(m llm.Model) {
	s.choose(func(c *agent.Config) { c.Model = m })
	s.Emit(ModelChanged{m.Info()})
}

// Thinking returns the level in force: the nearest to the chosen one that the model offers.
func (s *Session) Thinking() llm.Level { return choiceOf(s.Config()).thinking }

// SetThinking chooses a thinking level, from the next call on.
func (s *Session) SetThinking(l llm.Level) { s.choose(func(c *agent.Config) { c.Thinking = l }) }

func (s *Session) choose(change func(*agent.Config)) {
	before := s.Thinking()
	s.Configure(change)
	if after := s.Thinking(); after != before {
		s.Emit(ThinkingChanged{after})
	}
}

// A choice is a model and a thinking level.
type choice struct {
	provider, model string
	thinking        llm.Level
}

func choiceOf(c agent.Config) choice {
	if c.Model == nil {
		return choice{thinking: llm.LevelOff}
	}
	info := c.Model.Info()
	return choice{info.Provider, info.ID, info.Clamp(c.Thinking)}
}

// history saves messages to the current tree, each after the choice that it was made with.
type history struct{ *Session }

func (h history) AppendMessage(ctx context.Context, m llm.Message) error {
	h.recording.Lock()
	defer h.recording.Unlock()
	tree, now := h.Tree(), choiceOf(h.Config())
	if now.provider != h.recorded.provider || now.model != h.recorded.model {
		if _, err := tree.Append(ctx, session.Entry{Type: session.TypeModel, Provider: now.provider, ModelID: now.model}); err != nil {
			return err
		}
	}
	if now.thinking != h.recorded.thinking {
		if _, err := tree.Append(ctx, session.Entry{Type: session.TypeThinking, Thinking: now.thinking}); err != nil {
			return err
		}
	}
	h.recorded = now
	return tree.AppendMessage(ctx, m)
}

// install makes tree the history, or takes note that its leaf has moved.
func (s *Session) install(tree *session.Tree) {
	s.recording.Lock()
	defer s.recording.Unlock()
	s.mu.Lock()
	s.tree = tree
	s.mu.Unlock()
	s.SetMessages(tree.Messages())
	s.Configure(func(c *agent.Config) { c.CacheKey = tree.ID() })

	// A choice from before the live part is recorded again, so that the next
	// resume need not look for it.
	s.recorded = choice{}
	for _, e := range tree.Live() {
		switch e.Type {
		case session.TypeModel:
			s.recorded.provider, s.recorded.model = e.Provider, e.ModelID
		case session.TypeThinking:
			s.recorded.thinking = e.Thinking
		}
	}
}

// restore takes up the model and the thinking level that the history last used.
// A model that cannot be had is an error only if there is no other.
func (s *Session) restore(ctx context.Context, model, thinking bool) error {
	tree := s.Tree()
	if model && s.findModel != nil {
		provider, id, err := LastModel(ctx, tree)
		if err != nil {
			return err
		}
		if now := choiceOf(s.Config()); id != "" && (provider != now.provider || id != now.model) {
			if m, err := s.findModel(provider, id); err == nil {
				s.SetModel(m)
			} else if s.Model() == nil {
				return err
			}
		}
	}
	if m := s.Model(); !thinking || m == nil || !m.Info().Reasoning {
		return nil
	}
	e, err := tree.Last(ctx, session.TypeThinking)
	if e != nil {
		s.SetThinking(e.Thinking)
	}
	return err
}

// LastModel returns the model that a history last chose or, if it records no
// choice, the one that last answered. Both results are empty if there is neither.
func LastModel(ctx context.Context, tree *session.Tree) (provider, id string, err error) {
	e, err := tree.Last(ctx, session.TypeModel)
	if e != nil {
		return e.Provider, e.ModelID, nil
	}
	for _, m := range slices.Backward(tree.Messages()) {
		if m.Role == llm.RoleAssistant {
			return m.Provider, m.Model, err
		}
	}
	return "", "", err
}
