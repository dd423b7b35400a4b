package sqlstore

import (
	"context"
	"database/sql"
	"errors"

	"github.com/tau/tau/harness/access"
	"github.com/tau/tau/harness/govern"
	"github.com/tau/tau/internal/fsx"
)

var governSchema = schema{"governed", []string{`
	CREATE TABLE tau_governed (tenant TEXT NOT NULL, kind BLOB NOT NULL, id BLOB NOT NULL, data BLOB NOT NULL, PRIMARY KEY (tenant, kind, id))`,
}}

// ActiveSuffix ends the name of an empty file that appears beside a SQLite
// database with its first published release or active lesson. While there is
// none, a session need not open the database.
const ActiveSuffix = "-active"

// Governed is a [govern.Store].
type Governed struct{ db *DB }

// Governed returns the store of releases and lessons.
func (db *DB) Governed() Governed { return Governed{db} }

// Update implements [govern.Store].
func (g Governed) Update(ctx context.Context, f func(govern.Tx) error) error {
	return g.db.update(ctx, "governed "+access.Tenant(ctx), func(tx *sql.Tx) error {
		if err := f(governedTx{ctx, tx}); err != nil {
			return err
		}
		return g.mark(ctx, tx)
	})
}

// View implements [govern.Store].
func (g Governed) View(ctx context.Context, f func(govern.Tx) error) error {
	return g.db.view(ctx, func(tx *sql.Tx) error { return f(governedTx{ctx, tx}) })
}

// Mark writes the file of [ActiveSuffix] if it is due, as for a database that was copied without it.
func (g Governed) Mark(ctx context.Context) error { return g.mark(ctx, g.db.pool) }

func (g Governed) mark(ctx context.Context, q querier) error {
	if g.db.postgres {
		return nil
	}
	var path string
	err := q.QueryRowContext(ctx, `SELECT file FROM pragma_database_list WHERE name = 'main'`).Scan(&path)
	if err != nil || path == "" || fsx.Exists(path+ActiveSuffix) {
		return err
	}
	var due bool
	err = q.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM tau_governed WHERE kind >= $1 AND kind < $2)`,
		blob(govern.Active), blob(govern.Active+"\xff")).Scan(&due)
	if err != nil || !due {
		return err
	}
	return fsx.WriteFile(path+ActiveSuffix, nil)
}

type governedTx struct {
	ctx context.Context
	tx  *sql.Tx
}

func (t governedTx) Get(table, key string) (data []byte, err error) {
	err = t.tx.QueryRowContext(t.ctx, `SELECT data FROM tau_governed WHERE tenant = $1 AND kind = $2 AND id = $3`,
		access.Tenant(t.ctx), blob(table), blob(key)).Scan(&data)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return data, err
}

func (t governedTx) Put(table, key string, data []byte) error {
	query, args := `DELETE FROM tau_governed WHERE tenant = $1 AND kind = $2 AND id = $3`, []any{access.Tenant(t.ctx), blob(table), blob(key)}
	if data != nil {
		query, args = `INSERT INTO tau_governed VALUES ($1, $2, $3, $4) ON CONFLICT (tenant, kind, id) DO UPDATE SET data = $4`, append(args, data)
	}
	_, err := exec(t.ctx, t.tx, query, args...)
	return err
}

func (t governedTx) List(table string) ([][]byte, error) {
	return collect(t.ctx, t.tx, func(data *[]byte) []any { return []any{data} },
		`SELECT data FROM tau_governed WHERE tenant = $1 AND kind = $2 ORDER BY id`, access.Tenant(t.ctx), blob(table))
}
