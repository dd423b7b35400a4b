package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/tau/tau/harness/access"
	"github.com/tau/tau/harness/upload"
	"github.com/tau/tau/internal/jsonx"
)

var uploadSchema = schema{"upload", []string{`
	CREATE TABLE tau_uploads (
		seq INTEGER PRIMARY KEY AUTOINCREMENT, tenant TEXT NOT NULL, id BLOB NOT NULL, size BIGINT NOT NULL, expires BIGINT NOT NULL,
		file BLOB NOT NULL, data BLOB NOT NULL, UNIQUE (tenant, id));
	CREATE INDEX tau_uploads_expires ON tau_uploads (expires)`,
}}

// Uploads is an [upload.Store]. Each Put erases all uploads that have expired.
type Uploads struct{ db *DB }

// Uploads returns the store of uploads.
func (db *DB) Uploads() Uploads { return Uploads{db} }

// Put implements [upload.Store].
func (u Uploads) Put(ctx context.Context, f upload.File, data []byte, quota int64) error {
	file, err := jsonx.Marshal(f)
	if err != nil {
		return err
	}
	return u.db.update(ctx, "uploads", func(tx *sql.Tx) error {
		if _, err := exec(ctx, tx, `DELETE FROM tau_uploads WHERE expires <= $1`, time.Now().UnixMilli()); err != nil {
			return err
		}
		var used int64
		if err := tx.QueryRowContext(ctx, `SELECT COALESCE(SUM(size), 0) FROM tau_uploads WHERE tenant = $1`, access.Tenant(ctx)).Scan(&used); err != nil {
			return err
		}
		size := f.Size + upload.Overhead
		if used+size > quota {
			return fmt.Errorf("%w: %d of %d bytes are in use; delete some uploads, or wait until they expire", upload.ErrQuota, used, quota)
		}
		_, err := exec(ctx, tx, `INSERT INTO tau_uploads (tenant, id, size, expires, file, data) VALUES ($1, $2, $3, $4, $5, $6)`,
			access.Tenant(ctx), blob(f.ID), size, f.ExpiresAt.UnixMilli(), file, data)
		return err
	})
}

// Get implements [upload.Store].
func (u Uploads) Get(ctx context.Context, id string) (f upload.File, data []byte, err error) {
	var file []byte
	err = u.db.pool.QueryRowContext(ctx, `SELECT file, data FROM tau_uploads WHERE tenant = $1 AND id = $2 AND expires > $3`,
		access.Tenant(ctx), blob(id), time.Now().UnixMilli()).Scan(&file, &data)
	if errors.Is(err, sql.ErrNoRows) {
		err = upload.ErrNotFound
	} else if err == nil {
		err = jsonx.Unmarshal(file, &f)
	}
	return f, data, err
}

// List implements [upload.Store].
func (u Uploads) List(ctx context.Context) ([]upload.File, error) {
	return collectJSON[upload.File](ctx, u.db.pool, `SELECT file FROM tau_uploads WHERE tenant = $1 AND expires > $2 ORDER BY seq DESC`,
		access.Tenant(ctx), time.Now().UnixMilli())
}

// Delete implements [upload.Store].
func (u Uploads) Delete(ctx context.Context, id string) error {
	return u.db.update(ctx, "uploads", func(tx *sql.Tx) error {
		n, err := exec(ctx, tx, `DELETE FROM tau_uploads WHERE tenant = $1 AND id = $2`, access.Tenant(ctx), blob(id))
		if err == nil && n == 0 {
			return upload.ErrNotFound
		}
		return err
	})
}
