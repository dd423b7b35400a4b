// Package termtext makes text from a model, a tool or a file safe to show in a terminal.
package termtext

import (
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// Clean removes escape sequences, and all control characters but LF and tab.
// Bytes that are not UTF-8 become U+FFFD.
func Clean(s string) string {
	s = strings.ToValidUTF8(s, "\uFFFD")
	if !strings.ContainsFunc(s, control) {
		return s
	}
	return strings.Map(func(r rune) rune {
		if control(r) {
			return -1
		}
		return r
	}, ansi.Strip(s))
}

// Line is [Clean] for one line: each stretch of white space becomes one space.
func Line(s string) string { return strings.Join(strings.Fields(Clean(s)), " ") }

func control(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
