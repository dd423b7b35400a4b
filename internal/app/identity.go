package app

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tau/tau/harness/access"
	"github.com/tau/tau/harness/audit"
	"github.com/tau/tau/internal/textfile"
	"github.com/tau/tau/resource"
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

// owner returns the principal of ctx, else that of the process.
func (a *App) owner(ctx context.Context) (access.Principal, error) {
	if p, ok := access.From(ctx); ok {
		return p, nil
	}
	return a.Principal()
}

// Acting returns ctx with a principal: the one that it has, else [App.Principal].
func (a *App) Acting(ctx context.Context) (context.Context, error) {
	p, err := a.owner(ctx)
	return access.With(ctx, p), err
}

// Audit returns the log in AGENT_AUDIT_FILE, else that in the database.
func (a *App) Audit(ctx context.Context) (audit.Log, error) {
	if a.Vars.AuditFile != "" {
		return a.AuditIn(audit.File(a.Vars.AuditFile)), nil
	}
	db, err := a.Database(ctx)
	if err != nil {
		return audit.Log{}, err
	}
	return a.AuditIn(db.Audit()), nil
}

// AuditIn returns the log in store, under AGENT_AUDIT_KEY.
func (a *App) AuditIn(store audit.Store) audit.Log {
	return audit.Log{Store: store, Key: []byte(a.Vars.AuditKey)}
}

func (b *build) addAudit(ctx context.Context) error {
	if mode := b.s.Front.Mode; mode == Check || b.Vars.AuditFile == "" && mode != Server {
		return nil
	}
	log, err := b.Audit(ctx)
	if file, ok := log.Store.(audit.File); ok {
		err = file.Touch()
	}
	if err != nil {
		return fmt.Errorf("cannot open the audit log: %w", err)
	}
	b.guard(log.Hook())
	return nil
}

// addAccess holds each run to the rights of its caller, or else of the session's owner.
func (b *build) addAccess(ctx context.Context) error {
	owner, err := b.owner(ctx)
	if err != nil {
		return err
	}
	var workspace []string
	if b.Vars.WorkspaceRoot != "" {
		workspace = []string{"read", "grep", "find", "ls", "write", "edit", "bash"}
	}
	b.hook(access.Default(owner))
	b.guard(access.Guard(workspace...))
	b.config.Resources = permitted(b.config.Resources, owner)
	if v := b.Vars; v.Subject+v.TenantID+v.Role != "" {
		b.fact("principal", fmt.Sprintf("%s of %s, as %v", owner.Subject, owner.TenantID, owner.Roles), "")
	}
	b.onStart(func(context.Context) error {
		for _, t := range b.s.Tools.Selected() {
			if !owner.Can(access.Tool(t.Name)) {
				b.fact("hidden tool", t.Name, "no role grants it")
			}
		}
		return nil
	})
	return nil
}

// permitted returns set without the skills that p may not use, so that they are neither listed nor expanded.
func permitted(set resource.Set, p access.Principal) resource.Set {
	set.Skills = slices.DeleteFunc(slices.Clone(set.Skills), func(k resource.Skill) bool { return !p.Can(access.Skill(k.Name)) })
	return set
}
