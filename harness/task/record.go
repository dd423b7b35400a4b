package task

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/tau/tau/harness/access"
	"github.com/tau/tau/internal/jsonx"
)

// A record is a task's row. All changes of status go through [Queue.change].
type record struct {
	Task
	Answers map[string]json.RawMessage `json:"answers,omitempty"`

	key  string // names it across tenants
	run  int    // counts from 1; only this run may change it, so it is the fencing token
	beat int64  // 0 until the run is claimed, then raised by each heartbeat

	// Of the change in hand.
	by     Event
	events []Event
	delay  time.Duration
}

// runID names a run. It is the id of its DBOS workflow.
func runID(key string, run int) string { return key + "." + strconv.Itoa(run) }

func (r *record) runID() string { return runID(r.key, r.run) }

// runIDs returns the ids of all runs so far, in order.
func (r *record) runIDs() []string {
	ids := make([]string, r.run)
	for i := range ids {
		ids[i] = runID(r.key, i+1)
	}
	return ids
}

func keyOf(runID string) string {
	key, _, _ := strings.Cut(runID, ".")
	return key
}

func (r *record) log(kind string, data any) {
	e := r.by
	e.Type, e.Time = kind, time.Now().UTC()
	if data != nil {
		e.Data, _ = jsonx.Marshal(data) // callers pass only what is JSON already
	}
	r.events = append(r.events, e)
}

// requeue ends the run in hand, and queues the next.
func (r *record) requeue() { r.Status, r.run, r.beat = Pending, r.run+1, 0 }

func (r *record) end(status Status, reason string) {
	r.Status, r.Error, r.Questions = status, reason, nil
	if reason == "" {
		r.log(string(status), nil)
	} else {
		r.log(string(status), reason)
	}
}

// setBack runs the task again, at once and then after 1 s, 2 s and so on, up to the cap.
func (r *record) setBack(event, reason string, maxAttempts int) {
	r.log(event, reason)
	if r.Setbacks++; r.Setbacks >= maxAttempts {
		r.DeadLetter = true
		r.end(Failed, fmt.Sprintf("given up after %d attempts: %s", r.Setbacks, reason))
		return
	}
	if r.Setbacks > 1 {
		r.delay = time.Second << min(r.Setbacks-2, 8)
	}
	r.requeue()
}

func (r *record) refuse(need, action string) error {
	return fmt.Errorf("%w: task %q is %s, and only one that %s can be %s", ErrConflict, r.ID, r.Status, need, action)
}

const selectRecord = `SELECT task, run, beat, payload, state FROM tau_tasks WHERE `

type scanner interface{ Scan(...any) error }

func scan(row scanner) (*record, error) {
	r := &record{}
	var payload, state []byte
	err := row.Scan(&r.key, &r.run, &r.beat, &payload, &state)
	if err == nil {
		err = jsonx.Unmarshal(state, r)
	}
	r.Payload = payload
	return r, err
}

// state returns all that has no column of its own.
func (r record) state() ([]byte, error) {
	r.Payload = nil
	return jsonx.Marshal(r)
}

func collect[T any](ctx context.Context, db *sql.DB, read func(scanner) (T, error), query string, args ...any) ([]T, error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	all := []T{}
	for rows.Next() {
		v, err := read(rows)
		if err != nil {
			return nil, err
		}
		all = append(all, v)
	}
	return all, rows.Err()
}

// insert adds r and queues its first run, unless its id is taken.
func (q *Queue) insert(ctx context.Context, r *record) (added bool, err error) {
	state, err := r.state()
	if err != nil {
		return false, err
	}
	r.by.Subject = r.Principal.Subject
	r.log("enqueued", nil)
	err = q.transact(ctx, func(tx *sql.Tx, engine dbos.Context) error {
		added, err = affected(tx.ExecContext(ctx, `INSERT INTO tau_tasks (task, tenant, id, created, status, run, beat, state, payload)
			VALUES ($1, $2, $3, $4, $5, 1, 0, $6, $7) ON CONFLICT (tenant, id) DO NOTHING`,
			r.key, access.Tenant(ctx), r.ID, r.Created.UnixMicro(), string(r.Status), state, []byte(r.Payload)))
		if !added {
			return err
		}
		return r.flush(ctx, tx, engine, true)
	})
	return added, err
}

func affected(result sql.Result, err error) (bool, error) {
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

// change lets f change a task. If f logs an event, one transaction saves the
// task and its events, and queues the run that f may have asked for.
func (q *Queue) change(ctx context.Context, key string, f func(*record) error) (t Task, err error) {
	err = q.transact(ctx, func(tx *sql.Tx, engine dbos.Context) error {
		r, err := scan(tx.QueryRowContext(ctx, selectRecord+`task = $1`+q.lockRow, key))
		if err != nil {
			return err
		}
		run := r.run
		if err := f(r); err != nil || len(r.events) == 0 {
			t = r.Task
			return err
		}
		r.Updated = r.events[0].Time
		state, err := r.state()
		if err == nil {
			_, err = tx.ExecContext(ctx, `UPDATE tau_tasks SET status = $2, run = $3, beat = $4, state = $5,
				checkpoint = CASE WHEN $2 = 'completed' THEN NULL ELSE checkpoint END WHERE task = $1`, key, string(r.Status), r.run, r.beat, state)
		}
		if err != nil {
			return err
		}
		t = r.Task
		return r.flush(ctx, tx, engine, r.run != run)
	})
	return t, err
}

func (r *record) flush(ctx context.Context, tx *sql.Tx, engine dbos.Context, enqueue bool) error {
	for _, e := range r.events {
		data, err := jsonx.Marshal(e)
		if err == nil {
			_, err = tx.ExecContext(ctx, `INSERT INTO tau_task_events (task, event) VALUES ($1, $2)`, r.key, data)
		}
		if err != nil {
			return err
		}
	}
	if !enqueue {
		return nil
	}
	_, err := dbos.Enqueue[string](engine, queueName(r.Kind), workflowName, r.runID(),
		dbos.WithEnqueueWorkflowID(r.runID()), dbos.WithEnqueueDelay(r.delay), dbos.WithEnqueueTransaction(tx))
	return err
}
