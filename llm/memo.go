package llm

import (
	"slices"
	"sync/atomic"
)

// memo holds a message's latest wire form. Copies of the message share it.
type memo struct{ atomic.Pointer[encoded] }

type encoded struct {
	dialect string
	from    Message
	wire    []byte
}

// Memoized returns m with room to keep its wire form, so that a long
// conversation encodes each message once. An agent does this to its history.
func (m Message) Memoized() Message {
	if m.memo == nil {
		m.memo = new(memo)
	}
	return m
}

// Encode returns encode(m), from memory if m is [Message.Memoized] and has not
// changed since the last call with this dialect. It is for provider clients:
// encode may depend only on the dialect and on what a model sees of m, and the
// caller must not write to the result.
func (m Message) Encode(dialect string, encode func(Message) []byte) []byte {
	if m.memo == nil {
		return encode(m)
	}
	if e := m.memo.Load(); e != nil && e.dialect == dialect && e.from.readsAs(&m) {
		return e.wire
	}
	e := &encoded{dialect: dialect, from: m, wire: encode(m)}
	e.from.Content = slices.Clone(m.Content)
	m.memo.Store(e)
	return e.wire
}

// readsAs reports whether a model would see no difference. It is cheap,
// because strings that share memory compare without being read.
func (m *Message) readsAs(o *Message) bool {
	return m.Role == o.Role && slices.Equal(m.Content, o.Content) &&
		m.ToolCallID == o.ToolCallID && m.ToolName == o.ToolName && m.IsError == o.IsError &&
		m.API == o.API && m.Provider == o.Provider && m.Model == o.Model
}
