package nolink

import (
	"errors"

	"golang.org/x/sys/unix"
)

// OpenFD returns a descriptor that is closed on exec.
func OpenFD(path string, flags int) (int, error) {
	flags |= unix.O_CLOEXEC
	for {
		fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: uint64(flags), Resolve: unix.RESOLVE_NO_SYMLINKS})
		if errors.Is(err, unix.ENOSYS) { // a kernel this old has no Landlock either
			fd, err = unix.Open(path, flags|unix.O_NOFOLLOW, 0)
		}
		if !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}
