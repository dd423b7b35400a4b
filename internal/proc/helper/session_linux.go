package helper

import (
	"slices"
	"strconv"
	"syscall"
)

// Alive reports whether any process of a session, or with a mark, still runs.
func Alive(session int, mark string) bool {
	for _, pid := range processes() {
		if id, _, _ := syscall.RawSyscall(syscall.SYS_GETSID, uintptr(pid), 0, 0); int(id) == session || pid > session && id != 0 && marked(pid, mark) {
			if _, _, ok := status(pid); ok {
				return true
			}
		}
	}
	return false
}

// Kill ends the processes of a session, those with a mark, and their descendants.
// It stops them all first, so that none can react to another's end, and returns
// when they are gone, or after a second.
func Kill(session int, mark string) {
	_ = syscall.Kill(-session, syscall.SIGSTOP) // the group may be gone already
	doomed := map[int]bool{}
	for grew, round := true, 0; grew && round < 100; round++ {
		grew = false
		for _, pid := range processes() {
			if parent, id, ok := status(pid); ok && !doomed[pid] && (id == session || doomed[parent] || id != 0 && marked(pid, mark)) {
				doomed[pid], grew = true, true
				_ = syscall.Kill(pid, syscall.SIGSTOP)
			}
		}
	}
	_ = syscall.Kill(-session, syscall.SIGKILL)
	for pid := range doomed {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	waits := 0
	for pid := range doomed {
		for _, _, ok := status(pid); ok && waits < 1000; _, _, ok = status(pid) {
			waits++
			pause()
		}
	}
}

func pause() { _ = syscall.Nanosleep(&syscall.Timespec{Nsec: 1e6}, nil) }

func marked(pid int, mark string) bool {
	if mark == "0" {
		return false
	}
	path := "/proc/" + strconv.Itoa(pid) + "/environ"
	environ, err := readFile(path)
	for tries := 0; err == nil && len(environ) == 0 && tries < 10; tries++ { // it reads as empty during an exec
		if _, _, ok := status(pid); !ok {
			break
		}
		pause()
		environ, err = readFile(path)
	}
	return slices.Contains(split(environ, 0), Mark+"="+mark)
}

func processes() (pids []int) {
	fd, err := syscall.Open("/proc", syscall.O_RDONLY|syscall.O_DIRECTORY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer syscall.Close(fd)
	for buf := make([]byte, 16<<10); ; {
		n, _ := syscall.ReadDirent(fd, buf)
		if n <= 0 {
			return pids
		}
		_, _, names := syscall.ParseDirent(buf[:n], -1, nil)
		for _, name := range names {
			if name[0] <= '9' {
				pid, _ := strconv.Atoi(name)
				pids = append(pids, pid)
			}
		}
	}
}

// status reads "pid (name) state parent group session ...". A zombie is not ok.
func status(pid int) (parent, session int, ok bool) {
	data, _ := readFile("/proc/" + strconv.Itoa(pid) + "/stat")
	end := len(data)
	for end > 0 && data[end-1] != ')' {
		end--
	}
	fields := split(data[end:], ' ')
	if len(fields) < 5 || fields[1] == "Z" || fields[1] == "X" {
		return 0, 0, false
	}
	parent, _ = strconv.Atoi(fields[2])
	session, _ = strconv.Atoi(fields[4])
	return parent, session, true
}

func readFile(path string) (data []byte, err error) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer syscall.Close(fd)
	for buf := make([]byte, 2048); ; {
		n, err := syscall.Read(fd, buf)
		if n <= 0 {
			return data, err
		}
		data = append(data, buf[:n]...)
	}
}
