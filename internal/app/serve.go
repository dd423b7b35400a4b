package app

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/tau/tau/harness/access"
)

// KeysPath returns where the server's keys are: AGENT_AUTH_CONFIG, else keys.json in the agent folder.
func (a *App) KeysPath() string { return cmp.Or(string(a.Vars.AuthConfig), a.File("keys.json")) }

// TenantDir returns a tenant's own folder in AGENT_WORKSPACE_ROOT, which it makes
// if need be, for [Front.Dir]. With no root, it is "", and there are no file tools.
func (a *App) TenantDir(p access.Principal) (string, error) {
	if a.Vars.WorkspaceRoot == "" {
		return "", nil
	}
	name := p.TenantID
	if len(name) > 64 || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" || !filepath.IsLocal(name) {
		name = "_" + digest(name) // no two names may meet, on any file system
	}
	dir := filepath.Join(string(a.Vars.WorkspaceRoot), name)
	return dir, os.MkdirAll(dir, 0o700)
}
