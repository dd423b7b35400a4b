package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/tau/tau/session"
)

var leaseSchema = schema{"lease", []string{`
	CREATE TABLE tau_leases (
		session BIGINT NOT NULL PRIMARY KEY REFERENCES tau_sessions ON DELETE CASCADE, holder TEXT NOT NULL, expires BIGINT NOT NULL)
		WITHOUT ROWID`,
}}

// A Lease makes one process the writer of a session, among those that ask for one.
type Lease struct {
	// Session tells the session from all others, and from a deleted one of the same id.
	Session int64
	// Length counts its entries. A copy in memory is current while both are unchanged.
	Length int64
}

// Lease gives holder the session id for ttl. It returns [session.ErrLocked] while another has it.
func (s Sessions) Lease(ctx context.Context, id, holder string, ttl time.Duration) (lease Lease, err error) {
	err = s.update(ctx, id, func(tx *sql.Tx) error {
		row, err := s.find(ctx, tx, id)
		if err != nil {
			return err
		}
		lease = Lease{row.n, row.length}
		now := time.Now()
		changed, err := exec(ctx, tx, `INSERT INTO tau_leases VALUES ($1, $2, $3) ON CONFLICT (session) DO UPDATE SET holder = $2, expires = $3
			WHERE tau_leases.holder = $2 OR tau_leases.expires < $4`, row.n, holder, now.Add(ttl).UnixMilli(), now.UnixMilli())
		if err == nil && changed == 0 {
			return session.ErrLocked
		}
		return err
	})
	return lease, err
}

// Holder returns who has the session id, or "" if nobody has.
func (s Sessions) Holder(ctx context.Context, id string) (holder string, err error) {
	err = s.db.pool.QueryRowContext(ctx, `SELECT COALESCE(l.holder, '') FROM tau_sessions s LEFT JOIN tau_leases l ON l.session = s.n AND l.expires >= $4
		WHERE s.tenant = $1 AND s.subject = $2 AND s.id = $3`, s.tenant, s.subject, blob(id), time.Now().UnixMilli()).Scan(&holder)
	if errors.Is(err, sql.ErrNoRows) {
		err = session.ErrNotFound
	}
	return holder, err
}

// Renew extends holder's leases on sessions by ttl, and returns those that it still has.
func (db *DB) Renew(ctx context.Context, holder string, sessions []int64, ttl time.Duration) (held map[int64]bool, err error) {
	held = map[int64]bool{}
	return held, db.update(ctx, "leases of "+holder, func(tx *sql.Tx) error {
		return eachIn(ctx, tx, func(rows *sql.Rows) error {
			var n int64
			err := rows.Scan(&n)
			held[n] = true
			return err
		}, `UPDATE tau_leases SET expires = $2 WHERE holder = $1 AND session IN (...) RETURNING session`, sessions, holder, time.Now().Add(ttl).UnixMilli())
	})
}

// Release ends holder's lease, and returns it with the session's length by now.
// If the lease was lost, the error is [session.ErrLocked].
func (s Sessions) Release(ctx context.Context, id, holder string, lease Lease) (Lease, error) {
	err := s.update(ctx, id, func(tx *sql.Tx) error {
		return tx.QueryRowContext(ctx, `DELETE FROM tau_leases WHERE session = $1 AND holder = $2 RETURNING (SELECT length FROM tau_sessions WHERE n = $1)`,
			lease.Session, holder).Scan(&lease.Length)
	})
	if errors.Is(err, sql.ErrNoRows) {
		err = session.ErrLocked
	}
	return lease, err
}
