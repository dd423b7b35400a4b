package llm_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tau/tau/llm"
	"github.com/tau/tau/llm/internal/wiretest"
	"github.com/tau/tau/llm/llmtest"
)

// benchmark times each client's own work on a recorded reply. The request is read, and goes nowhere.
func benchmark(b *testing.B, reply llmtest.Reply, work func(*testing.B, llm.Model)) {
	for _, api := range llmtest.APIs() {
		b.Run(api, func(b *testing.B) {
			stream := streamOf(b, api, reply)
			m := clientOver(api, transport(func(r *http.Request) (*http.Response, error) {
				_, err := io.Copy(io.Discard, io.LimitReader(r.Body, r.ContentLength))
				return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(stream))}, err
			}))
			b.ReportAllocs()
			for b.Loop() {
				work(b, m)
			}
		})
	}
}

func askOnce(b *testing.B, m llm.Model) { wiretest.Ask(b, m, llm.Request{OnDelta: func(llm.Delta) {}}) }

func BenchmarkLongStream(b *testing.B) {
	benchmark(b, llmtest.Reply{Text: strings.Repeat("word ", 50_000), Chunk: 5}, askOnce)
}

func BenchmarkBigArguments(b *testing.B) {
	call := llmtest.ToolCall("write", map[string]string{"content": strings.Repeat("a line of generated code;\n", 40_000)})
	benchmark(b, llmtest.Reply{Calls: []llm.ToolCall{call}, Chunk: 20}, askOnce)
}

func Benchmark200Turns(b *testing.B) {
	file := llm.Text{Text: strings.Repeat("func main() { fmt.Println(\"hello\") } // 你好\n", 85)}
	benchmark(b, llmtest.Call("read", `{"path":"a.txt"}`), func(b *testing.B, m llm.Model) {
		req := llm.Request{System: file.Text, Tools: readTool, Messages: []llm.Message{llm.User("go").Memoized()}}
		for i := range 200 {
			reply := wiretest.Ask(b, m, req)
			call := reply.Content[0].(llm.ToolCall)
			call.ID = fmt.Sprint("call_", i)
			reply.Content[0] = call
			req.Messages = append(req.Messages, reply.Memoized(), resultOf(call.ID, file).Memoized())
		}
	})
}
