package judges

import (
	"encoding/base64"
	"encoding/json"
	"testing"

	"google.golang.org/genai"

	"github.com/tau/tau/llm/gemini"
	"github.com/tau/tau/llm/llmtest"
)

// Calls on Vertex AI have no IDs, so that both sides can send the same.
func TestGeminiOnVertex(t *testing.T) {
	const id = "gemini-3-flash"
	s := llmtest.Serve(t, script)
	client, err := genai.NewClient(t.Context(), &genai.ClientConfig{
		APIKey: llmtest.Key, Backend: genai.BackendVertexAI, HTTPOptions: genai.HTTPOptions{BaseURL: s.URL, APIVersion: "v1"},
	})
	must(t, err)
	config := &genai.GenerateContentConfig{
		SystemInstruction: genai.NewContentFromText(system, genai.RoleUser), MaxOutputTokens: maxTokens,
		ThinkingConfig:   &genai.ThinkingConfig{IncludeThoughts: true, ThinkingLevel: genai.ThinkingLevelLow},
		ResponseMIMEType: "application/json", ResponseJsonSchema: schema(),
		Tools: []*genai.Tool{{FunctionDeclarations: []*genai.FunctionDeclaration{{Name: toolName, Description: toolAbout, ParametersJsonSchema: schema()}}}},
	}
	contents := []*genai.Content{genai.NewContentFromParts([]*genai.Part{{Text: prompt}, genai.NewPartFromBytes(pngBytes(t), "image/png")}, genai.RoleUser)}
	ask := func() (call *genai.Part, got heard) {
		for r, err := range client.Models.GenerateContentStream(t.Context(), id, contents, config) {
			must(t, err)
			switch p := r.Candidates[0].Content.Parts[0]; {
			case p.FunctionCall != nil:
				args, err := json.Marshal(p.FunctionCall.Args)
				must(t, err)
				call, got.Tool, got.Arguments = p, p.FunctionCall.Name, string(args)
			case p.Thought:
				got.Thinking += p.Text
			default:
				got.Text += p.Text
			}
			u := r.UsageMetadata
			got.Stop = string(r.Candidates[0].FinishReason)
			got.Input, got.Cached, got.Output = int64(u.PromptTokenCount), int64(u.CachedContentTokenCount), int64(u.CandidatesTokenCount)
		}
		return call, got
	}
	call, got := ask()
	contents = append(contents, genai.NewContentFromParts([]*genai.Part{{Text: got.Text}, call}, genai.RoleModel),
		genai.NewContentFromFunctionResponse(toolName, map[string]any{"output": result}, genai.RoleUser))
	ask()

	judge(t, s, llmtest.Connect(describe(s, gemini.VertexAPI, id), 0), got, "STOP", 1000)
}

func pngBytes(t *testing.T) []byte {
	data, err := base64.StdEncoding.DecodeString(png)
	must(t, err)
	return data
}
