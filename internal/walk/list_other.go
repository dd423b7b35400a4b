//go:build !linux

package walk

import (
	"path/filepath"

	"github.com/tau/tau/internal/nolink"
)

// list returns what is in dir, which ends in a separator. The root is its first bytes.
func list(dir string, rootLen int) ([]Entry, error) {
	found, err := nolink.ReadDir(filepath.Clean(dir))
	entries := make([]Entry, len(found))
	for i, e := range found {
		full := dir + e.Name()
		entries[i] = Entry{Path: filepath.ToSlash(full[rootLen:]), Full: full, Type: e.Type()}
	}
	return entries, err
}
