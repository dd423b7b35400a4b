package sandbox

import (
	"syscall"
	"testing"
)

// UseMounts switches mount namespaces on or off, and reports whether that could be done.
func UseMounts(t *testing.T, on bool) bool {
	if on {
		return mountNamespace() != nil
	}
	old := mountNamespace
	mountNamespace = func() *syscall.SysProcAttr { return nil }
	t.Cleanup(func() { mountNamespace = old })
	return true
}

// LandlockVersion is the kernel's.
func LandlockVersion() int {
	version, _ := landlockVersion()
	return version
}
