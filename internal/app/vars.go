package app

// Vars holds the AGENT_* variables, which docs/configuration.md explains. A zero
// or nil field is unset; a list that is set but empty is not nil.
//
// An env tag lists a field's names, the one that wins first. An empty value is
// no value, except in a list or under a PI_AGENT_ name. A number is at least 1,
// unless its field is a pointer, and a duration is written in milliseconds.
type Vars struct {
	Provider string `env:"AGENT_PROVIDER AI_PROVIDER"`
	Model    string `env:"AGENT_MODEL AI_MODEL"`

	Tools         []string `env:"PI_AGENT_TOOLS AGENT_TOOLS"`
	ToolExecution string   `env:"PI_AGENT_TOOL_EXECUTION AGENT_TOOL_EXECUTION" oneof:"parallel sequential"`

	DatabaseURL    string `env:"AGENT_DATABASE_URL" secret:""`
	MemoryFile     Path   `env:"PI_AGENT_MEMORY_FILE AGENT_MEMORY_FILE"`
	MemoryDatabase string `env:"PI_AGENT_MEMORY_DATABASE AGENT_MEMORY_DATABASE" secret:""`
	SessionID      string `env:"PI_AGENT_SESSION_ID AGENT_SESSION_ID"`

	ContextMaxMessages   int      `env:"AGENT_CONTEXT_MAX_MESSAGES"`
	ContextMaxCharacters int      `env:"AGENT_CONTEXT_MAX_CHARACTERS"`
	MemoryIndexDatabase  string   `env:"PI_AGENT_MEMORY_INDEX_DATABASE AGENT_MEMORY_INDEX_DATABASE" secret:""`
	MemoryRecallLimit    *int     `env:"AGENT_MEMORY_RECALL_LIMIT"`
	SkillsDir            Path     `env:"PI_AGENT_SKILLS_DIR AGENT_SKILLS_DIR"`
	Skills               []string `env:"PI_AGENT_SKILLS AGENT_SKILLS"`
	TaskTags             []string `env:"AGENT_TASK_TAGS"`
	TaskScope            string   `env:"AGENT_TASK_SCOPE"`
	KnowledgeFile        Path     `env:"AGENT_KNOWLEDGE_FILE"`
	EmbeddingURL         string   `env:"AGENT_EMBEDDING_URL" with:"EmbeddingModel" secret:""`
	EmbeddingModel       string   `env:"AGENT_EMBEDDING_MODEL" with:"EmbeddingURL"`
	EmbeddingAPIKey      string   `env:"AGENT_EMBEDDING_API_KEY" secret:""`

	ModelTimeout         Duration  `env:"AGENT_MODEL_TIMEOUT_MS"`
	ModelMaxRetries      *int      `env:"AGENT_MODEL_MAX_RETRIES"`
	RetryDelay           *Duration `env:"AGENT_RETRY_DELAY_MS"`
	MaxRetryDelay        *Duration `env:"AGENT_MAX_RETRY_DELAY_MS"`
	RateLimitMaxRequests int       `env:"AGENT_RATE_LIMIT_MAX_REQUESTS" with:"RateLimitWindow"`
	RateLimitWindow      Duration  `env:"AGENT_RATE_LIMIT_WINDOW_MS" with:"RateLimitMaxRequests"`

	MaxTurns        int     `env:"AGENT_MAX_TURNS"`
	MaxInputTokens  int     `env:"AGENT_MAX_INPUT_TOKENS"`
	MaxOutputTokens int     `env:"AGENT_MAX_OUTPUT_TOKENS"`
	MaxTotalTokens  int     `env:"AGENT_MAX_TOTAL_TOKENS"`
	MaxCost         Decimal `env:"AGENT_MAX_COST"`
	InputCost       Decimal `env:"AGENT_INPUT_COST_PER_MILLION_TOKENS" with:"OutputCost CostCurrency"`
	OutputCost      Decimal `env:"AGENT_OUTPUT_COST_PER_MILLION_TOKENS" with:"InputCost"`
	CostCurrency    string  `env:"AGENT_COST_CURRENCY" with:"InputCost"`
	CacheReadCost   Decimal `env:"AGENT_CACHE_READ_COST_PER_MILLION_TOKENS" with:"InputCost"`
	CacheWriteCost  Decimal `env:"AGENT_CACHE_WRITE_COST_PER_MILLION_TOKENS" with:"InputCost"`

	TenantMaxTokens int      `env:"AGENT_TENANT_MAX_TOKENS"`
	TenantMaxCost   Decimal  `env:"AGENT_TENANT_MAX_COST"`
	TenantPeriod    Duration `env:"AGENT_TENANT_PERIOD_MS"`

	TraceFile Path   `env:"AGENT_TRACE_FILE"`
	AuditFile Path   `env:"AGENT_AUDIT_FILE"`
	AuditKey  string `env:"AGENT_AUDIT_KEY" secret:""`

	WorkspaceRoot       Path `env:"AGENT_WORKSPACE_ROOT"`
	WorkspaceAllowWrite bool `env:"AGENT_WORKSPACE_ALLOW_WRITE"`

	MCPCommand    string    `env:"AGENT_MCP_COMMAND" with:"MCPTools"`
	MCPArgs       Arguments `env:"AGENT_MCP_ARGS" with:"MCPCommand" secret:""`
	MCPCwd        Path      `env:"AGENT_MCP_CWD"`
	MCPServerName string    `env:"AGENT_MCP_SERVER_NAME"`
	MCPTools      []string  `env:"AGENT_MCP_TOOLS"`
	MCPTimeout    Duration  `env:"AGENT_MCP_TIMEOUT_MS"`

	AuthConfig Path   `env:"AGENT_AUTH_CONFIG"`
	Subject    string `env:"PI_AGENT_SUBJECT"`
	TenantID   string `env:"PI_AGENT_TENANT_ID"`
	Role       string `env:"PI_AGENT_ROLE"`

	// Sources says, by field name, where each variable that is set came from.
	Sources map[string]string
}
