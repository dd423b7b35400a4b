//go:build unix && !linux && !darwin

package nolink

import (
	"syscall"
)

// OpenFD returns a descriptor that is closed on exec. It refuses a link only at the end of the path.
func OpenFD(path string, flags int) (int, error) {
	return syscall.Open(path, flags|syscall.O_NOFOLLOW|syscall.O_CLOEXEC, 0)
}
