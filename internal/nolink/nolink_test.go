//go:build linux || darwin

package nolink

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/tau/tau/internal/fsx"
)

func TestALinkInThePathIsRefused(t *testing.T) {
	root := fsx.Real(t.TempDir())
	file := filepath.Join(root, "real", "deep", "f")
	if err := errors.Join(WriteFile(file, []byte("old")), os.Symlink("real", filepath.Join(root, "door")), os.Symlink(file, filepath.Join(root, "link"))); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"door/deep/f", "door/deep/new/f", "link"} {
		path := filepath.Join(root, name)
		if _, err := ReadFile(path, 10); err == nil || WriteFile(path, []byte("new")) == nil {
			t.Errorf("%s was followed", name)
		}
	}
	if data, err := ReadFile(file, 10); string(data) != "old" || fsx.Exists(filepath.Join(root, "real/deep/new")) {
		t.Errorf("got %q, %v", data, err)
	}
	if _, err := ReadFile(file, 2); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}
