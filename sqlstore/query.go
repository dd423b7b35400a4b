package sqlstore

import (
	"context"
	"database/sql"
	"hash/fnv"
)

// A querier is the pool, or a transaction.
type querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// update runs f in a transaction, and commits unless f fails. Updates that name
// the same lock run one at a time, across processes, so that f may read and then
// write. f must use only tx, not db.
func (db *DB) update(ctx context.Context, lock string, f func(tx *sql.Tx) error) error {
	if !db.postgres {
		select {
		case db.writer <- struct{}{}:
			defer func() { <-db.writer }()
		case <-ctx.Done():
			return ctx.Err()
		}
		return db.transact(ctx, nil, f)
	}
	return db.transact(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted}, func(tx *sql.Tx) error {
		key := fnv.New64a()
		key.Write([]byte(lock))
		if _, err := tx.ExecContext(ctx, "SELECT pg_advisory_xact_lock($1)", int64(key.Sum64())); err != nil {
			return err
		}
		return f(tx)
	})
}

// view runs f on one snapshot of the database, and holds up no writer.
func (db *DB) view(ctx context.Context, f func(tx *sql.Tx) error) error {
	return db.transact(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}, f)
}

func (db *DB) transact(ctx context.Context, options *sql.TxOptions, f func(*sql.Tx) error) error {
	// Were database/sql to roll back on cancel, it would discard the connection, and a Memory database with it.
	conn, err := db.pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	tx, err := conn.BeginTx(context.WithoutCancel(ctx), options)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it has nothing to do after Commit, and nothing to add to f's error
	if err := f(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// exec runs a statement, and returns how many rows it changed.
func exec(ctx context.Context, q querier, query string, args ...any) (int64, error) {
	result, err := q.ExecContext(ctx, query, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// each calls f on each row of a query. f must not run another query.
func each(ctx context.Context, q querier, f func(*sql.Rows) error, query string, args ...any) error {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := f(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// collect returns the rows of a query. fields says where in a T each column goes.
func collect[T any](ctx context.Context, q querier, fields func(*T) []any, query string, args ...any) ([]T, error) {
	var all []T
	err := each(ctx, q, func(rows *sql.Rows) error {
		all = append(all, *new(T))
		return rows.Scan(fields(&all[len(all)-1])...)
	}, query, args...)
	return all, err
}
