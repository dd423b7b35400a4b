package resource

import (
	"errors"

	"github.com/tau/tau/internal/jsonx"
)

// SandboxSettings says what tools may do; see docs/security.md. Nil means true.
type SandboxSettings struct {
	Enabled    *bool    `json:"enabled"`
	Network    *bool    `json:"network"`
	ReadOnly   bool     `json:"readOnly"`
	AllowWrite Additive `json:"allowWrite"`
	DenyWrite  Additive `json:"denyWrite"`
	DenyRead   Additive `json:"denyRead"`
	PassEnv    Additive `json:"passEnv"`
}

// Permissions are the rules on commands and files; see docs/security.md.
type Permissions struct {
	Allow Additive `json:"allow"`
	Ask   Additive `json:"ask"`
	Deny  Additive `json:"deny"`
}

// Additive is a list that a project's file adds to, so that it cannot drop the user's entries.
type Additive []string

// UnmarshalJSON implements [encoding/json.Unmarshaler].
func (a *Additive) UnmarshalJSON(data []byte) error {
	var more []string
	if jsonx.Unmarshal(data, &more) != nil {
		return errors.New(`must be a list of strings, such as ["a", "b"]`)
	}
	*a = append(*a, more...)
	return nil
}
