package tau

import _ "embed"

//go:embed CHANGELOG.md
var changelog string

// Changelog returns the history of this version of tau, in Markdown.
func Changelog() string { return changelog }
