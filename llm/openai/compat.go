package openai

import (
	"net/url"
	"strings"

	"github.com/tau/tau/llm"
	"github.com/tau/tau/llm/internal/wire"
)

// Compat lists what hosts and models differ in. Its JSON form is "compat" in models.json.
type Compat struct {
	// Both APIs.
	Temperature               bool `json:"supportsTemperature"`
	ReasoningEffort           bool `json:"supportsReasoningEffort"`
	CacheKey                  bool `json:"supportsPromptCacheKey"`
	StructuredOutput          bool `json:"supportsStructuredOutput"`
	StructuredOutputWithTools bool `json:"supportsStructuredOutputWithTools"`

	// Responses.
	MaxOutputTokens bool `json:"supportsMaxOutputTokens"`

	// Chat Completions: what the host takes and sends.
	Store          bool   `json:"supportsStore"`
	DeveloperRole  bool   `json:"supportsDeveloperRole"`
	StreamUsage    bool   `json:"supportsUsageInStreaming"`
	FinishReason   bool   `json:"supportsFinishReason"`
	MaxTokensField string `json:"maxTokensField"`     // "max_tokens" or "max_completion_tokens"
	CacheMarks     string `json:"cacheControlFormat"` // "anthropic", or none
	// ThinkingFormat is how thinking is switched on: "openai" (the default), "openrouter",
	// "deepseek", "zai", "together", "qwen" or "qwen-chat-template".
	ThinkingFormat      string `json:"thinkingFormat"`
	ThinkingBudgetField string `json:"thinkingTokenBudgetField"`
	// Routing says which hosts OpenRouter may pass a request to.
	Routing map[string]any `json:"openRouterRouting"`

	// Chat Completions: what the host insists on.
	ToolResultName           bool `json:"requiresToolResultName"`
	AssistantAfterToolResult bool `json:"requiresAssistantAfterToolResult"`
	NonNullContent           bool `json:"requiresNonNullAssistantContent"`
	ToolsWithToolHistory     bool `json:"requiresToolsWithToolHistory"`
	ThinkingAsText           bool `json:"requiresThinkingAsText"`
	ReasoningContent         bool `json:"requiresReasoningContentOnAssistantMessages"`
	ShortCallIDs             bool `json:"requiresShortToolCallIds"` // nine letters or digits
}

// DefaultCompat returns what is known of a model from its provider, base URL and
// ID. An unknown host gets the plainest requests.
func DefaultCompat(m llm.Info) Compat {
	c := Compat{
		Temperature: true, ReasoningEffort: true, StructuredOutput: true, MaxOutputTokens: true,
		StreamUsage: true, FinishReason: true, MaxTokensField: "max_tokens", NonNullContent: true,
		ReasoningContent: m.Reasoning && wire.Version(m.ID, "deepseek") > 0,
	}
	host := "api.openai.com"
	if u, err := url.Parse(m.BaseURL); err == nil && m.BaseURL != "" {
		host = u.Hostname()
	}
	at := func(domain string) bool { return strings.HasSuffix("."+host, "."+domain) }
	named := func(provider string) bool { return strings.HasPrefix(m.Provider, provider) }
	switch {
	case at("openai.com"), at("openai.azure.com"), m.API == AzureAPI:
		c.Store, c.DeveloperRole, c.CacheKey, c.StructuredOutputWithTools = true, m.Reasoning, true, true
		c.MaxTokensField, c.Temperature, c.ReasoningContent = "max_completion_tokens", !m.Reasoning, false
	case at("openrouter.ai"), named("openrouter"):
		c.ThinkingFormat = "openrouter"
		if strings.HasPrefix(m.ID, "anthropic/") {
			c.CacheMarks = "anthropic"
		}
	case at("deepseek.com"), named("deepseek"), at("moonshot.ai"), at("moonshot.cn"), named("moonshot"):
		c.ThinkingFormat, c.ReasoningContent, c.StructuredOutput = "deepseek", m.Reasoning, false
		c.ReasoningEffort = len(m.LevelMap) > 0
	case at("z.ai"), at("bigmodel.cn"), named("zai"):
		c.ThinkingFormat, c.ReasoningEffort, c.StructuredOutput = "zai", false, false
	case at("aliyuncs.com"), named("qwen"):
		c.ThinkingFormat, c.ReasoningEffort, c.StructuredOutput = "qwen", false, false
	case at("x.ai"), named("xai"):
		c.ReasoningEffort = len(m.LevelMap) > 0
	case at("mistral.ai"), named("mistral"):
		c.ShortCallIDs, c.ToolResultName, c.AssistantAfterToolResult = true, true, true
		c.StreamUsage, c.ReasoningEffort = false, len(m.LevelMap) > 0
	case at("groq.com"), named("groq"), at("cerebras.ai"), named("cerebras"):
		c.StructuredOutput, c.ReasoningContent = strings.Contains(m.ID, "gpt-oss"), false
	}
	return c
}
