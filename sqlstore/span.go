package sqlstore

import (
	"context"
	"database/sql"
	"time"
)

var spanSchema = schema{"span", []string{`
	CREATE TABLE tau_spans (
		tenant TEXT NOT NULL, subject TEXT NOT NULL, trace TEXT NOT NULL, root BOOLEAN NOT NULL, start BIGINT NOT NULL,
		tokens BIGINT NOT NULL, cost DOUBLE PRECISION NOT NULL, span BLOB NOT NULL);
	CREATE INDEX tau_spans_trace ON tau_spans (trace);
	CREATE INDEX tau_spans_roots ON tau_spans (tenant, start) WHERE root;
	CREATE INDEX tau_spans_start ON tau_spans (start)`,
}}

// SpanRetention is how long a span is kept.
const SpanRetention = 7 * 24 * time.Hour

// A Span is one step of a traced run, and whose it is.
type Span struct {
	Tenant, Subject, Trace string
	Root                   bool
	Start                  int64 // in nanoseconds since 1970
	Tokens                 int64
	Cost                   float64
	JSON                   []byte
}

// AddSpans saves spans, and erases those that are older than [SpanRetention].
func (db *DB) AddSpans(ctx context.Context, spans []Span) error {
	var rows []any
	for _, s := range spans {
		rows = append(rows, s.Tenant, s.Subject, s.Trace, s.Root, s.Start, s.Tokens, s.Cost, s.JSON)
	}
	return db.update(ctx, "spans", func(tx *sql.Tx) error {
		if _, err := exec(ctx, tx, `DELETE FROM tau_spans WHERE start < $1`, time.Now().Add(-SpanRetention).UnixNano()); err != nil {
			return err
		}
		return insert(ctx, tx, `INSERT INTO tau_spans VALUES (...)`, 8, rows)
	})
}

func spanFields(s *Span) []any {
	return []any{&s.Tenant, &s.Subject, &s.Trace, &s.Root, &s.Start, &s.Tokens, &s.Cost, &s.JSON}
}

// Traces returns a tenant's newest root spans, each with the tokens and cost of its
// whole trace. They are those of one subject, unless that is empty.
func (db *DB) Traces(ctx context.Context, tenant, subject string, limit int) ([]Span, error) {
	return collect(ctx, db.pool, spanFields, `SELECT tenant, subject, trace, root, start,
		(SELECT CAST(SUM(tokens) AS BIGINT) FROM tau_spans WHERE trace = r.trace), (SELECT SUM(cost) FROM tau_spans WHERE trace = r.trace), span
		FROM tau_spans r WHERE root AND tenant = $1 AND $2 IN ('', subject) ORDER BY start DESC LIMIT $3`, tenant, subject, limit)
}

// Trace returns the spans of one of the traces that [DB.Traces] lists, in order of their start.
func (db *DB) Trace(ctx context.Context, tenant, subject, id string) ([]Span, error) {
	return collect(ctx, db.pool, spanFields, `SELECT * FROM tau_spans WHERE tenant = $1 AND $2 IN ('', subject) AND trace = $3 ORDER BY start`, tenant, subject, id)
}
