package app

import (
	"context"
	"slices"
	"strings"

	"github.com/tau/tau/extension"
	"github.com/tau/tau/internal/fsx"
	"github.com/tau/tau/internal/textfile"
	"github.com/tau/tau/tools/sandbox"
)

// approver returns the front end's, and keeps what is allowed always in
// approvals.json, for the project in dir alone.
func (s *Session) approver(dir string) sandbox.Approver {
	return sandbox.ApproverFunc(func(ctx context.Context, r sandbox.Request) (sandbox.Decision, error) {
		file, project := s.App.File("approvals.json"), fsx.Real(dir)
		var saved map[string][]string
		if err := textfile.ReadJSON(file, &saved); err != nil {
			return sandbox.Decision{}, err
		}
		lasting := s.Front.Mode != Server // there the answer is one tenant's, and the file everyone's
		if lasting && slices.Contains(saved[project], r.Grant()) {
			return sandbox.Decision{Verdict: sandbox.AllowOnce}, nil
		}
		ask := s.Front.Approver
		if ask == nil {
			ask = askThrough(s.Front.UI)
		}
		d, err := ask.Approve(ctx, r)
		if err == nil && lasting && d.Verdict == sandbox.AllowAlways {
			s.App.Warn(textfile.SetJSON(file, append(saved[project], r.Grant()), project))
		}
		return d, err
	})
}

// askThrough makes an approver of plain questions.
func askThrough(ui extension.UI) sandbox.ApproverFunc {
	const once, always, deny, explain = "Allow once", "Allow always", "Deny", "Deny, and say why"
	return func(ctx context.Context, r sandbox.Request) (d sandbox.Decision, err error) {
		if !ui.Present() {
			return d, sandbox.ErrUnattended
		}
		switch choice, _ := ui.Select(ctx, strings.TrimSpace(r.Title()+"\n("+r.Reason+")\n\n"+r.Detail()), once, always, deny, explain); choice {
		case once:
			d.Verdict = sandbox.AllowOnce
		case always:
			d.Verdict = sandbox.AllowAlways
		case explain:
			d.Reason, _ = ui.Input(ctx, "What should the model know?", "")
		}
		return d, nil
	}
}
