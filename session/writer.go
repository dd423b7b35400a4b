package session

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/gofrs/flock"

	"github.com/tau/tau/internal/fsx"
)

// lockFile takes a lock that the end of the process frees.
func lockFile(path string) (*flock.Flock, error) {
	name := path
	if runtime.GOOS == "windows" { // where a lock on the file itself would bar readers
		name += ".lock"
	}
	lock := flock.New(name, flock.SetPermissions(0o600))
	if ok, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !ok {
		return nil, fmt.Errorf("%s: %w", path, ErrLocked)
	}
	// Whoever held the lock just before may have replaced the file.
	held, _ := lock.Stat()
	if named, err := os.Stat(name); err != nil || !os.SameFile(held, named) {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, ErrLocked), lock.Close())
	}
	return lock, nil
}

func unlock(lock *flock.Flock) error {
	err := lock.Close()
	if runtime.GOOS == "windows" {
		_ = os.Remove(lock.Path()) // fails if another has it by now
	}
	return err
}

// Open implements [Store]. It rewrites a file of an older version in the current one.
func (f Files) Open(ctx context.Context, h Header) (_ Writer, err error) {
	if h = f.place(h); h.Path == "" {
		return nil, CheckID(h.ID)
	}
	if err := os.MkdirAll(filepath.Dir(h.Path), 0o700); err != nil {
		return nil, err
	}
	w := new(fileWriter)
	if w.lock, err = lockFile(h.Path); err != nil {
		return nil, err
	}
	switch old, err := upgrade(h.Path); {
	case errors.Is(err, ErrNotFound):
		w.header = append(toJSON(h), '\n')
	case err != nil:
		return nil, errors.Join(err, unlock(w.lock))
	case old: // the lock is on the file that was replaced
		if err := unlock(w.lock); err != nil {
			return nil, err
		}
		return f.Open(ctx, h)
	}
	if w.file, err = os.OpenFile(h.Path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
		return nil, errors.Join(err, unlock(w.lock))
	}
	if info, err := w.file.Stat(); err == nil && info.Mode().Perm()&0o077 != 0 {
		_ = w.file.Chmod(0o600) // not every file system has modes
	}
	return w, nil
}

// upgrade rewrites a file if it is of an older version, and reports whether it was.
func upgrade(path string) (old bool, err error) {
	file, err := openFile(path)
	if err != nil {
		return false, err
	}
	if file.version == Version {
		return false, file.Close()
	}
	lines, err := file.migrated()
	if err = errors.Join(err, file.Close()); err != nil {
		return true, err
	}
	return true, fsx.WriteFile(path, append(bytes.Join(lines, []byte("\n")), '\n'))
}

type fileWriter struct {
	lock   *flock.Flock
	file   *os.File
	header []byte // to write if the file is empty
	buffer bufio.Writer
}

// Append leaves the file as it was if the write fails. A crash of the process
// loses nothing; against one of the machine, it waits for the disk after a prompt.
func (w *fileWriter) Append(_ context.Context, entries ...*Entry) error {
	info, err := w.file.Stat()
	if err != nil {
		return err
	}
	if err = w.write(info.Size(), entries); err != nil {
		return errors.Join(err, os.Truncate(w.file.Name(), info.Size()))
	}
	return nil
}

func (w *fileWriter) write(size int64, entries []*Entry) error {
	b := &w.buffer // which keeps its first error for Flush
	b.Reset(w.file)
	var last [1]byte
	if size == 0 {
		_, _ = b.Write(w.header)
	} else if _, err := w.file.ReadAt(last[:], size-1); err != nil {
		return err
	} else if last[0] != '\n' { // a torn line
		_ = b.WriteByte('\n')
	}
	for _, e := range entries {
		line, err := e.MarshalJSON()
		if err != nil {
			return err
		}
		_, _ = b.Write(append(line, '\n'))
	}
	if err := b.Flush(); err != nil || !slices.ContainsFunc(entries, (*Entry).IsPrompt) {
		return err
	}
	return w.file.Sync()
}

func (w *fileWriter) Close() error { return errors.Join(w.file.Close(), unlock(w.lock)) }
