package walk

import (
	"bytes"
	"encoding/binary"
	"io/fs"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/tau/tau/internal/nolink"
)

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// list returns what is in dir, which ends in a separator. The root is its first bytes.
// It reads the kernel's records itself: os.ReadDir takes half as long again.
func list(dir string, rootLen int) (entries []Entry, err error) {
	fd, err := nolink.OpenFD(dir, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: dir, Err: err}
	}
	defer unix.Close(fd)
	buf := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buf)
	for {
		n, err := unix.Getdents(fd, buf[:])
		if n <= 0 {
			return entries, err
		}
		if entries == nil {
			entries = make([]Entry, 0, n/28)
		}
		for records := buf[:n]; len(records) > 0; { // inode, offset, length, type, name
			size, kind := binary.NativeEndian.Uint16(records[16:]), records[18]
			name := records[19 : 19+bytes.IndexByte(records[19:], 0)]
			if records = records[size:]; string(name) == "." || string(name) == ".." {
				continue
			}
			e := Entry{Full: dir + string(name), Type: fs.ModeIrregular}
			switch e.Path = e.Full[rootLen:]; kind {
			case unix.DT_REG:
				e.Type = 0
			case unix.DT_DIR:
				e.Type = fs.ModeDir
			default:
				if info, err := os.Lstat(e.Full); err == nil {
					e.Type = info.Mode().Type()
				}
			}
			entries = append(entries, e)
		}
	}
}
