package judges

import (
	"testing"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"github.com/openai/openai-go/v3/shared"

	"github.com/tau/tau/llm"
	"github.com/tau/tau/llm/llmtest"
	"github.com/tau/tau/llm/openai"
)

const gpt, imageURL = "gpt-5", "data:image/png;base64," + png

func openAI(s *llmtest.Server, api string) (sdk.Client, openai.Config) {
	official := openai.DefaultCompat(llm.Info{ID: gpt, Reasoning: true})
	return sdk.NewClient(option.WithBaseURL(s.URL+"/v1"), option.WithAPIKey(llmtest.Key)),
		openai.Config{Model: describe(s, api, gpt), APIKey: llmtest.Key, Compat: &official}
}

func TestChat(t *testing.T) {
	silent := script
	silent.Thinking = "" // OpenAI itself shows none over this API
	s := llmtest.Serve(t, silent)
	client, config := openAI(s, openai.ChatAPI)
	params := sdk.ChatCompletionNewParams{
		Model: gpt, MaxCompletionTokens: sdk.Int(maxTokens), Store: sdk.Bool(false), ReasoningEffort: shared.ReasoningEffortLow,
		StreamOptions: sdk.ChatCompletionStreamOptionsParam{IncludeUsage: sdk.Bool(true)},
		ResponseFormat: sdk.ChatCompletionNewParamsResponseFormatUnion{OfJSONSchema: &shared.ResponseFormatJSONSchemaParam{
			JSONSchema: shared.ResponseFormatJSONSchemaJSONSchemaParam{Name: "answer", Strict: sdk.Bool(true), Schema: schema()},
		}},
		Tools: []sdk.ChatCompletionToolUnionParam{sdk.ChatCompletionFunctionTool(shared.FunctionDefinitionParam{
			Name: toolName, Description: sdk.String(toolAbout), Parameters: schema(),
		})},
		Messages: []sdk.ChatCompletionMessageParamUnion{sdk.DeveloperMessage(system), sdk.UserMessage([]sdk.ChatCompletionContentPartUnionParam{
			sdk.TextContentPart(prompt), sdk.ImageContentPart(sdk.ChatCompletionContentPartImageImageURLParam{URL: imageURL}),
		})},
	}
	ask := func() sdk.ChatCompletion {
		var all sdk.ChatCompletionAccumulator
		stream := client.Chat.Completions.NewStreaming(t.Context(), params)
		for stream.Next() {
			if !all.AddChunk(stream.Current()) {
				t.Fatalf("the SDK refused the chunk %s", stream.Current().RawJSON())
			}
		}
		must(t, stream.Err())
		return all.ChatCompletion
	}
	c := ask()
	m, call := c.Choices[0].Message, c.Choices[0].Message.ToolCalls[0]
	params.Messages = append(params.Messages, m.ToParam(), sdk.ToolMessage(result, call.ID))
	ask()

	judge(t, s, openai.NewChat(config), heard{
		script.Thinking, m.Content, call.Function.Name, call.Function.Arguments, c.Choices[0].FinishReason,
		c.Usage.PromptTokens, c.Usage.PromptTokensDetails.CachedTokens, c.Usage.CompletionTokens,
	}, "tool_calls", 1000)
}

func TestResponses(t *testing.T) {
	s := llmtest.Serve(t, script)
	client, config := openAI(s, openai.ResponsesAPI)
	params := responses.ResponseNewParams{
		Model: gpt, Instructions: sdk.String(system), MaxOutputTokens: sdk.Int(maxTokens), Store: sdk.Bool(false),
		Include:   []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent},
		Reasoning: shared.ReasoningParam{Effort: shared.ReasoningEffortLow, Summary: shared.ReasoningSummaryAuto},
		Text: responses.ResponseTextConfigParam{Format: responses.ResponseFormatTextConfigUnionParam{
			OfJSONSchema: &responses.ResponseFormatTextJSONSchemaConfigParam{Name: "answer", Strict: sdk.Bool(true), Schema: schema()},
		}},
		Tools: []responses.ToolUnionParam{{OfFunction: &responses.FunctionToolParam{
			Name: toolName, Description: sdk.String(toolAbout), Parameters: schema(), Strict: sdk.Bool(false),
		}}},
	}
	input := responses.ResponseInputParam{responses.ResponseInputItemParamOfMessage(responses.ResponseInputMessageContentListParam{
		{OfInputText: &responses.ResponseInputTextParam{Text: prompt}},
		{OfInputImage: &responses.ResponseInputImageParam{ImageURL: sdk.String(imageURL), Detail: responses.ResponseInputImageDetailAuto}},
	}, responses.EasyInputMessageRoleUser)}
	ask := func() (r responses.Response, got heard) {
		params.Input.OfInputItemList = input
		stream := client.Responses.NewStreaming(t.Context(), params)
		for stream.Next() {
			switch e := stream.Current().AsAny().(type) {
			case responses.ResponseReasoningSummaryTextDeltaEvent:
				got.Thinking += e.Delta
			case responses.ResponseTextDeltaEvent:
				got.Text += e.Delta
			case responses.ResponseFunctionCallArgumentsDeltaEvent:
				got.Arguments += e.Delta
			case responses.ResponseCompletedEvent:
				r = e.Response
			case nil:
				t.Errorf("the SDK does not know the event %s", stream.Current().Type)
			}
		}
		must(t, stream.Err())
		return r, got
	}
	r, got := ask()
	call := r.Output[2].AsFunctionCall()
	answer := responses.ResponseInputItemParamOfFunctionCallOutput(result)
	answer.OfFunctionCallOutput.CallID = sdk.String(call.CallID)
	input = append(input,
		responses.ResponseInputItemUnionParam{OfReasoning: new(r.Output[0].AsReasoning().ToParam())},
		responses.ResponseInputItemUnionParam{OfOutputMessage: new(r.Output[1].AsMessage().ToParam())},
		responses.ResponseInputItemUnionParam{OfFunctionCall: &responses.ResponseFunctionToolCallParam{
			ID: sdk.String(call.ID), CallID: call.CallID, Name: call.Name, Arguments: call.Arguments,
		}}, answer)
	ask()

	got.Tool, got.Stop = call.Name, string(r.Status)
	got.Input, got.Cached, got.Output = r.Usage.InputTokens, r.Usage.InputTokensDetails.CachedTokens, r.Usage.OutputTokens
	judge(t, s, openai.NewResponses(config), got, "completed", 1000)
}
