//go:build unix && !linux

package helper

import "syscall"

// Alive reports whether the process group of a session's leader has a member.
func Alive(session int, _ string) bool { return syscall.Kill(-session, 0) == nil }

// Kill ends that group.
func Kill(session int, _ string) { _ = syscall.Kill(-session, syscall.SIGKILL) }

func confine() (step string, err error) { return Confine, syscall.ENOSYS }
