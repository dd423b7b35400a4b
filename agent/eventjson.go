package agent

import (
	"strconv"

	"github.com/tau/tau/internal/jsonx"
	"github.com/tau/tau/llm"
)

// AppendEvent appends e as one JSON object in pi's format: "type", then the
// fields of e, which must be a struct.
func AppendEvent(dst []byte, e Event) ([]byte, error) {
	if u, ok := e.(MessageUpdate); ok {
		return appendUpdate(dst, u.Delta)
	}
	fields, err := jsonx.Marshal(e)
	if err != nil {
		return dst, err
	}
	dst = jsonx.AppendString(append(dst, `{"type":`...), e.Type())
	if len(fields) > len("{}") {
		dst = append(dst, ',')
	}
	return append(dst, fields[1:]...), nil
}

// MarshalJSON gives the text of an error other than an abort, because not every
// failure leaves it in a message.
func (s Settled) MarshalJSON() ([]byte, error) {
	b := strconv.AppendBool([]byte(`{"aborted":`), s.Aborted)
	if s.Err != nil && !s.Aborted {
		b = jsonx.AppendString(append(b, `,"errorMessage":`...), s.Err.Error())
	}
	return append(b, '}'), nil
}

// updateHead has a zero usage, which pi's clients expect until a reply ends.
const updateHead = `{"type":"message_update","usage":{"input":0,"output":0,"cacheRead":0,"cacheWrite":0,"totalTokens":0,` +
	`"cost":{"input":0,"output":0,"cacheRead":0,"cacheWrite":0,"total":0}},"assistantMessageEvent":{"type":`

// appendUpdate avoids reflection, because nearly every event is an update.
func appendUpdate(dst []byte, d llm.Delta) ([]byte, error) {
	b := jsonx.AppendString(append(dst, updateHead...), string(d.Type))
	b = strconv.AppendInt(append(b, `,"contentIndex":`...), int64(d.Index), 10)
	switch p := d.Part.(type) {
	case llm.Text:
		b = jsonx.AppendString(append(b, `,"content":`...), p.Text)
	case llm.Thinking:
		b = jsonx.AppendString(append(b, `,"content":`...), p.Text)
	case llm.ToolCall:
		if d.Type == llm.ToolCallStart {
			b = jsonx.AppendString(append(b, `,"id":`...), p.ID)
			b = jsonx.AppendString(append(b, `,"toolName":`...), p.Name)
			break
		}
		call, err := p.MarshalJSON()
		if err != nil {
			return dst, err
		}
		b = append(append(b, `,"toolCall":`...), call...)
	default:
		if d.Type != llm.TextStart && d.Type != llm.ThinkingStart {
			b = jsonx.AppendString(append(b, `,"delta":`...), d.Text)
		}
	}
	return append(b, "}}"...), nil
}
