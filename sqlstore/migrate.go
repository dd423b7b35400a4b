package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
)

// A schema is the tables of one store. Its version is its number of steps: add
// steps, and never change one that has been released.
//
// A step is one or more statements in SQLite's dialect, keeping to TEXT, BIGINT,
// DOUBLE PRECISION, BOOLEAN, BLOB, WITHOUT ROWID and, for a key that counts by
// itself, INTEGER PRIMARY KEY AUTOINCREMENT. Table names start with tau_.
type schema struct {
	name  string
	steps []string
}

// schemas lists every store's tables.
func schemas() []schema {
	return []schema{
		auditSchema,
		searchSchema,
		sessionSchema,
		uploadSchema,
		graphSchema,
		taskSchema,
		quotaSchema,
		leaseSchema,
		spanSchema,
		governSchema,
	}
}

func (db *DB) dialect(step string) string {
	if !db.postgres {
		return step
	}
	return strings.NewReplacer(
		"INTEGER PRIMARY KEY AUTOINCREMENT", "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
		"BLOB", "BYTEA",
		"WITHOUT ROWID", "",
	).Replace(step)
}

// migrate takes all missing steps in one transaction. With none missing, it only reads.
func (db *DB) migrate(ctx context.Context, schemas []schema) error {
	have, err := versions(ctx, db.pool)
	if err == nil && !slices.ContainsFunc(schemas, func(s schema) bool { return have[s.name] != len(s.steps) }) {
		return nil
	}
	return db.update(ctx, "schema", func(tx *sql.Tx) error {
		if _, err := exec(ctx, tx, `CREATE TABLE IF NOT EXISTS tau_schema (name TEXT PRIMARY KEY, version BIGINT NOT NULL)`); err != nil {
			return err
		}
		have, err := versions(ctx, tx)
		if err != nil {
			return err
		}
		for _, s := range schemas {
			if have[s.name] > len(s.steps) {
				return fmt.Errorf("its %s tables are of version %d, and this tau knows only %d: upgrade tau", s.name, have[s.name], len(s.steps))
			}
			for _, step := range s.steps[have[s.name]:] {
				if _, err := tx.ExecContext(ctx, db.dialect(step)); err != nil {
					return fmt.Errorf("making the %s tables: %w", s.name, err)
				}
			}
			if _, err := exec(ctx, tx, `INSERT INTO tau_schema VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET version = $2`, s.name, len(s.steps)); err != nil {
				return err
			}
		}
		return nil
	})
}

func versions(ctx context.Context, q querier) (map[string]int, error) {
	have := map[string]int{}
	return have, each(ctx, q, func(rows *sql.Rows) error {
		var name string
		var version int
		err := rows.Scan(&name, &version)
		have[name] = version
		return err
	}, `SELECT name, version FROM tau_schema`)
}
