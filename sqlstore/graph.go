package sqlstore

import (
	"context"
	"database/sql"
	"errors"

	"github.com/tau/tau/harness/access"
	"github.com/tau/tau/harness/graph"
)

var graphSchema = schema{"graph", []string{`
	CREATE TABLE tau_checkpoints (
		tenant TEXT NOT NULL, id BLOB NOT NULL, revision BIGINT NOT NULL, data BLOB NOT NULL,
		PRIMARY KEY (tenant, id))`,
}}

// Checkpoints returns the store of graph runs. Each tenant has ids of its own.
func (db *DB) Checkpoints() graph.Store { return checkpoints{db} }

type checkpoints struct{ db *DB }

func (c checkpoints) LoadCheckpoint(ctx context.Context, id string) (data []byte, revision int, err error) {
	err = c.db.pool.QueryRowContext(ctx, `SELECT data, revision FROM tau_checkpoints WHERE tenant = $1 AND id = $2`,
		access.Tenant(ctx), []byte("#"+id)).Scan(&data, &revision)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return data, revision, err
}

func (c checkpoints) SaveCheckpoint(ctx context.Context, id string, revision int, data []byte) error {
	// The mark keeps an empty id from being NULL.
	query, args := "", []any{access.Tenant(ctx), []byte("#" + id), revision, data}
	switch {
	case data == nil:
		query, args = `DELETE FROM tau_checkpoints WHERE tenant = $1 AND id = $2 AND revision = $3`, args[:3]
	case revision == 0:
		query = `INSERT INTO tau_checkpoints VALUES ($1, $2, $3 + 1, $4) ON CONFLICT DO NOTHING`
	default:
		query = `UPDATE tau_checkpoints SET revision = revision + 1, data = $4 WHERE tenant = $1 AND id = $2 AND revision = $3`
	}
	return c.db.update(ctx, "graph "+access.Tenant(ctx), func(tx *sql.Tx) error {
		changed, err := exec(ctx, tx, query, args...)
		if err == nil && changed == 0 {
			return graph.ErrConflict
		}
		return err
	})
}
