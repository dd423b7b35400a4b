package judges

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/tau/tau/llm/llmtest"
)

func TestOpenAIsClientTalksToTauServe(t *testing.T) {
	const answer = "Six times seven is 42. 你好"
	provider, dir := llmtest.Serve(t, llmtest.Say(answer)), t.TempDir()
	if out, err := exec.Command("go", "build", "-C", "../..", "-o", dir, "./cmd/tau").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	cmd := exec.CommandContext(t.Context(), filepath.Join(dir, "tau"), "serve", "--addr", "127.0.0.1:0", "--workers", "0")
	cmd.Dir, cmd.Stderr, cmd.Env = dir, os.Stderr, []string{"HOME=" + dir, "MINIMAX_API_KEY=" + llmtest.Key, "MINIMAX_BASE_URL=" + provider.URL}
	stdout, _ := cmd.StdoutPipe()
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	line, err := bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	url, key, _ := strings.Cut(strings.TrimSpace(line[strings.Index(line, "http"):]), "#token=")
	client := sdk.NewClient(option.WithBaseURL(url+"v1"), option.WithAPIKey(key))

	models, err := client.Models.List(t.Context())
	must(t, err)
	params := sdk.ChatCompletionNewParams{Model: models.Data[0].ID, Messages: []sdk.ChatCompletionMessageParamUnion{sdk.DeveloperMessage(system), sdk.UserMessage(prompt)}}
	plain, err := client.Chat.Completions.New(t.Context(), params)
	must(t, err)

	params.Messages = append(params.Messages, plain.Choices[0].Message.ToParam(), sdk.UserMessage("Again"))
	params.StreamOptions.IncludeUsage = sdk.Bool(true)
	var streamed sdk.ChatCompletionAccumulator
	stream := client.Chat.Completions.NewStreaming(t.Context(), params)
	for stream.Next() {
		if !streamed.AddChunk(stream.Current()) {
			t.Fatalf("the SDK refused the chunk %s", stream.Current().RawJSON())
		}
	}
	must(t, stream.Err())
	for _, c := range []sdk.ChatCompletion{*plain, streamed.ChatCompletion} {
		if got := fmt.Sprint(c.Choices[0].Message.Content, c.Choices[0].FinishReason, c.Usage.TotalTokens); got != answer+"stop120" {
			t.Errorf("got %q", got)
		}
	}

	_, err = client.Chat.Completions.New(t.Context(), params, option.WithAPIKey("a-key-that-is-not-valid"))
	if e, ok := errors.AsType[*sdk.Error](err); !ok || e.StatusCode != http.StatusUnauthorized || !strings.Contains(e.Message, "valid key") {
		t.Errorf("got %v", err)
	}
}
