//go:build unix

package helper

import (
	"strconv"
	"syscall"
)

func init() {
	job, _ := syscall.Getenv(Variable)
	if job == "" || syscall.Getuid() != syscall.Geteuid() || syscall.Getgid() != syscall.Getegid() {
		return
	}
	switch job {
	case Reap:
		reap()
		syscall.Exit(0)
	case Confine:
		_ = syscall.Unsetenv(Variable) // it cannot fail
		if step, err := confine(); err != nil {
			_, _ = syscall.Write(2, []byte("tau: the sandbox could not start the command: "+step+": "+err.Error()+"\n"))
			syscall.Exit(126)
		}
		syscall.Exit(0)
	}
}

func reap() {
	var last, line []byte
	for buf := make([]byte, 4096); ; {
		n, err := syscall.Read(0, buf)
		if err == syscall.EINTR {
			continue
		}
		if n <= 0 {
			break
		}
		for _, c := range buf[:n] {
			if c == '\n' {
				last, line = line, nil
			} else {
				line = append(line, c)
			}
		}
	}
	for fields := split(last, ' '); len(fields) >= 2; fields = fields[2:] {
		if id, err := strconv.Atoi(fields[0]); err == nil && id > 1 {
			Kill(id, fields[1])
		}
	}
}

// split returns the pieces of data that end with end.
func split(data []byte, end byte) (pieces []string) {
	start := 0
	for i, c := range data {
		if c == end {
			pieces, start = append(pieces, string(data[start:i])), i+1
		}
	}
	return pieces
}
