package nolink

import (
	"golang.org/x/sys/unix"
)

// OpenFD returns a descriptor that is closed on exec.
func OpenFD(path string, flags int) (int, error) {
	return unix.Open(path, flags|unix.O_NOFOLLOW_ANY|unix.O_CLOEXEC, 0)
}
