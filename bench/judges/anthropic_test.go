package judges

import (
	"testing"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/tau/tau/llm"
	"github.com/tau/tau/llm/anthropic"
	"github.com/tau/tau/llm/llmtest"
)

func TestAnthropic(t *testing.T) {
	const id = "claude-sonnet-4-6"
	s := llmtest.Serve(t, script)
	client := sdk.NewClient(option.WithBaseURL(s.URL), option.WithAPIKey(llmtest.Key))
	mark := sdk.NewCacheControlEphemeralParam()
	image := sdk.NewImageBlockBase64("image/png", png)
	image.OfImage.CacheControl = mark
	params := sdk.MessageNewParams{
		Model: id, MaxTokens: maxTokens, System: []sdk.TextBlockParam{{Text: system, CacheControl: mark}},
		Thinking:     sdk.ThinkingConfigParamUnion{OfAdaptive: &sdk.ThinkingConfigAdaptiveParam{Display: sdk.ThinkingConfigAdaptiveDisplaySummarized}},
		OutputConfig: sdk.OutputConfigParam{Effort: sdk.OutputConfigEffortLow, Format: sdk.JSONOutputFormatParam{Schema: schema()}},
		Tools: []sdk.ToolUnionParam{{OfTool: &sdk.ToolParam{
			Name: toolName, Description: sdk.String(toolAbout), CacheControl: mark, EagerInputStreaming: sdk.Bool(true),
			InputSchema: sdk.ToolInputSchemaParam{Properties: schema()["properties"], Required: []string{"path"}, ExtraFields: map[string]any{"additionalProperties": false}},
		}}},
		Messages: []sdk.MessageParam{sdk.NewUserMessage(sdk.NewTextBlock(prompt), image)},
	}
	ask := func() (m sdk.Message) {
		stream := client.Messages.NewStreaming(t.Context(), params)
		for stream.Next() {
			must(t, m.Accumulate(stream.Current()))
		}
		must(t, stream.Err())
		return m
	}
	m := ask()
	call := m.Content[2]
	answer := sdk.ToolResultBlockParam{ToolUseID: call.ID, CacheControl: mark, Content: []sdk.ToolResultBlockParamContentUnion{{OfText: &sdk.TextBlockParam{Text: result}}}}
	params.Messages = append(params.Messages, m.ToParam(), sdk.NewUserMessage(sdk.ContentBlockParamUnion{OfToolResult: &answer}))
	ask()

	official := anthropic.DefaultCompat(llm.Info{ID: id})
	judge(t, s, anthropic.New(anthropic.Config{Model: describe(s, anthropic.API, id), APIKey: llmtest.Key, Compat: &official}), heard{
		m.Content[0].Thinking, m.Content[1].Text, call.Name, string(call.Input), string(m.StopReason),
		m.Usage.InputTokens, m.Usage.CacheReadInputTokens, m.Usage.OutputTokens,
	}, "tool_use", 100)
}
