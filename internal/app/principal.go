package app

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tau/tau/harness/access"
	"github.com/tau/tau/internal/textfile"
)

// Principal returns the one for whom this process acts where no caller is known:
// PI_AGENT_SUBJECT, PI_AGENT_TENANT_ID and PI_AGENT_ROLE over [access.Local].
func (a *App) Principal() (access.Principal, error) {
	p := access.Local()
	p.Subject, p.TenantID = cmp.Or(a.Vars.Subject, p.Subject), cmp.Or(a.Vars.TenantID, p.TenantID)
	if a.Vars.Role != "" {
		p.Roles = nil
		for _, role := range textfile.SplitList(strings.ToLower(a.Vars.Role)) {
			p.Roles = append(p.Roles, access.Role(role))
		}
	}
	if err := p.Validate(); err != nil {
		return p, fmt.Errorf("PI_AGENT_SUBJECT, PI_AGENT_TENANT_ID and PI_AGENT_ROLE: %w", err)
	}
	return p, nil
}
