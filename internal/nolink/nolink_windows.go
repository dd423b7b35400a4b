package nolink

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const noWait = 0

// open cannot refuse links as it opens, so it looks for them afterwards.
func open(path string) (*os.File, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if resolved, err := filepath.EvalSymlinks(path); err != nil || !strings.EqualFold(resolved, path) {
		return nil, errors.Join(&fs.PathError{Op: "open", Path: path, Err: syscall.ELOOP}, f.Close())
	}
	return f, nil
}

func linked(f *os.File) bool {
	var info syscall.ByHandleFileInformation
	return syscall.GetFileInformationByHandle(syscall.Handle(f.Fd()), &info) == nil && info.NumberOfLinks > 1
}

func copyOwner(*os.File, fs.FileInfo) error { return nil }

// replaceOpen closes f first, since an open file cannot be replaced.
func replaceOpen(f *os.File, replace func() error) error {
	if err := f.Close(); err != nil {
		return err
	}
	return replace()
}

func inPlaceOnly(error) bool { return false }

// Lstamp returns the stamp of a file, or of a link itself.
func Lstamp(path string) (Stamp, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return Stamp{}, err
	}
	modified := info.ModTime().UnixNano()
	return Stamp{Size: info.Size(), Modified: modified, Changed: modified, Mode: info.Mode()}.settle(), nil
}
