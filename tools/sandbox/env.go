package sandbox

import (
	"os"
	"slices"
	"strings"
)

// Redacted stands for a key in what tools show.
const Redacted = "[REDACTED]"

// minKey is the length below which a value is a placeholder, such as "none", and no key.
const minKey = 12

var (
	keySuffixes = []string{"_API_KEY", "_APIKEY", "_OAUTH_TOKEN"}
	keyNames    = []string{"ANTHROPIC_AUTH_TOKEN", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_BEARER_TOKEN_BEDROCK", "HF_TOKEN", "COPILOT_GITHUB_TOKEN", "AGENT_AUDIT_KEY"}
	// workspaceEnv is all that a workspace's commands inherit: a server's environment is no tenant's business.
	workspaceEnv = []string{"PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TERM"}
)

// Environ returns the environment for a child process: this one's, less the
// variables that are named like a provider's key or hold one of p.Keys.
func (p Policy) Environ() []string {
	keys := p.keys()
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		if slices.Contains(p.PassEnv, name) {
			return false
		}
		return p.Confined && !slices.Contains(workspaceEnv, name) || isKeyName(name) || slices.Contains(p.HideEnv, name) ||
			slices.ContainsFunc(keys, func(key string) bool { return strings.Contains(value, key) })
	})
}

// Redact blanks p.Keys in text, and the values of variables that are named like a key.
func (p Policy) Redact(text string) string {
	keys := p.keys()
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if isKeyName(name) && len(value) >= minKey && !strings.HasSuffix(name, "_FILE") && !slices.Contains(p.PassEnv, name) {
			keys = append(keys, value)
		}
	}
	for _, key := range keys {
		text = strings.ReplaceAll(text, key, Redacted)
	}
	return text
}

func (p Policy) keys() []string {
	if p.Keys == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(p.Keys()), func(key string) bool { return len(key) < minKey })
}

func isKeyName(name string) bool {
	name = strings.TrimSuffix(strings.ToUpper(name), "_FILE")
	return slices.Contains(keyNames, name) || slices.ContainsFunc(keySuffixes, func(s string) bool { return strings.HasSuffix(name, s) })
}
