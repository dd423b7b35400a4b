package helper

import (
	"runtime"
	"syscall"
	"unsafe"
)

// Numbers that package syscall lacks. They are the same on every architecture but MIPS.
const (
	sysIOUringSetup         = 425
	sysMountSetattr         = 442
	sysLandlockRestrictSelf = 446

	prSetNoNewPrivs = 38
	attrReadOnly    = 1
	attrNoDevices   = 4
	rulesetFD       = 3
)

// keptCapabilities let root install packages into a project as it always does:
// CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, SETGID, SETUID and NET_BIND_SERVICE.
// The others would let it mount, load code into the kernel or read other processes.
const keptCapabilities = 1<<0 | 1<<1 | 1<<3 | 1<<4 | 1<<5 | 1<<6 | 1<<7 | 1<<10

// confine returns only if it fails, or has no command. Initialisation is locked to
// the main thread, so limits set on this thread are those of the command.
func confine() (step string, err error) {
	cmdline, err := readFile("/proc/self/cmdline")
	if err != nil {
		return "reading /proc", err
	}
	if err := call(syscall.SYS_PRCTL, prSetNoNewPrivs, 1); err != nil {
		return "no_new_privs", err
	}
	args := split(cmdline, 0)[1:]
	for ; len(args) >= 2 && args[0] != Exec; args = args[2:] {
		if err := do(args[0], args[1]); err != nil {
			return args[0] + " " + args[1], err
		}
	}
	if len(args) < 2 {
		return "", nil
	}
	if err := dropCapabilities(); err != nil {
		return "dropping capabilities", err
	}
	if err := call(sysLandlockRestrictSelf, rulesetFD, 0); err != nil {
		return "landlock", err
	}
	syscall.CloseOnExec(rulesetFD)
	return args[1], syscall.Exec(args[1], args[2:], syscall.Environ())
}

func do(step, path string) error {
	switch step {
	case Offline:
		return denySockets()
	case Chdir:
		return syscall.Chdir(path)
	case Pin:
		return bind(path, path, 0, 0)
	case ReadOnly:
		return bind(path, path, attrReadOnly, 0)
	case Writable:
		return bind(path, path, 0, attrReadOnly)
	case Hide:
		err := syscall.Mount("hidden", path, "tmpfs", syscall.MS_RDONLY, "mode=0")
		if err == syscall.ENOTDIR {
			return bind("/dev/null", path, attrReadOnly|attrNoDevices, 0)
		}
		return err
	}
	return syscall.EINVAL
}

func bind(source, target string, set, unset uint64) error {
	if err := syscall.Mount(source, target, "", syscall.MS_BIND|syscall.MS_REC, ""); err != nil || set|unset == 0 {
		return err
	}
	name, err := syscall.BytePtrFromString(target)
	if err != nil {
		return err
	}
	var flags uintptr
	if set != 0 {
		flags = 0x8000 // AT_RECURSIVE
	}
	attr := [4]uint64{set, unset}
	_, _, errno := syscall.RawSyscall6(sysMountSetattr, 0, uintptr(unsafe.Pointer(name)), flags, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	return asError(errno)
}

func dropCapabilities() error {
	header := [2]uint32{0x20080522} // version 3, this thread
	var sets [2]struct{ effective, permitted, inheritable uint32 }
	if _, _, errno := syscall.RawSyscall(syscall.SYS_CAPGET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&sets)), 0); errno != 0 {
		return errno
	}
	kept := sets[0].permitted & keptCapabilities
	clear(sets[:])
	sets[0].effective, sets[0].permitted = kept, kept
	_, _, errno := syscall.RawSyscall(syscall.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&sets)), 0)
	return asError(errno)
}

// denySockets installs a seccomp filter. Before its tenth version, Landlock stops only TCP.
func denySockets() error {
	var arch, socket uint32
	switch runtime.GOARCH {
	case "amd64":
		arch, socket = 0xc000003e, 41
	case "arm64":
		arch, socket = 0xc00000b7, 198
	default:
		return syscall.ENOSYS
	}
	const (
		load    = syscall.BPF_LD | syscall.BPF_W | syscall.BPF_ABS
		equal   = syscall.BPF_JMP | syscall.BPF_JEQ
		atLeast = syscall.BPF_JMP | syscall.BPF_JGE
	)
	filter := []syscall.SockFilter{ // Jt and Jf count the lines to skip
		{Code: load, K: 4},
		{Code: equal, K: arch, Jf: 7},
		{Code: load, K: 0},
		{Code: atLeast, K: 0x40000000, Jt: 5}, // the x32 calls
		{Code: equal, K: sysIOUringSetup, Jt: 4},
		{Code: equal, K: socket, Jf: 2},
		{Code: load, K: 16},
		{Code: equal, K: syscall.AF_UNIX, Jf: 1},
		{Code: syscall.BPF_RET, K: 0x7fff0000},                       // allow
		{Code: syscall.BPF_RET, K: 0x50000 | uint32(syscall.EACCES)}, // fail
	}
	program := syscall.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_SECCOMP, 2, uintptr(unsafe.Pointer(&program)))
	return asError(errno)
}

func call(number, a, b uintptr) error {
	_, _, errno := syscall.RawSyscall6(number, a, b, 0, 0, 0, 0)
	return asError(errno)
}

func asError(errno syscall.Errno) error {
	if errno == 0 {
		return nil
	}
	return errno
}
