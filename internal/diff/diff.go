// Package diff shows how a file has changed.
package diff

import (
	"path/filepath"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// Unified returns the change from before to after as a unified diff, or "" for none.
func Unified(path, before, after string) string {
	path = strings.TrimPrefix(filepath.ToSlash(path), "/")
	switch {
	case before == after:
		return ""
	case strings.Contains(before, "\x00") || strings.Contains(after, "\x00"):
		return "Binary file " + path + " differs\n"
	}
	return udiff.Unified("a/"+path, "b/"+path, before, after)
}
