package task

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite" // teaches DBOS the driver's errors
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
)

const (
	workflowName = "tau.task"
	// formatVersion stands in for DBOS's application version. That defaults to a
	// hash of the binary, which would keep a new build from an old one's tasks.
	formatVersion = "1"
	// stallLimit is how long a stopped process may hold rows of PostgreSQL locked.
	stallLimit = 5 * time.Second
)

func queueName(kind string) string { return "tau." + kind }

// A Queue is the tasks in one database. Its methods are safe for concurrent use.
type Queue struct {
	db     *sql.DB
	pool   *pgxpool.Pool // behind db, on PostgreSQL
	writer chan struct{} // on SQLite, queues the writers, which would otherwise poll for the file's lock

	mu     sync.Mutex
	client dbos.Context // made when first needed, and never launched
}

// Open returns the queue in a database that package sqlstore has opened:
//
//	db, err := sqlstore.Open(ctx, "tasks.db") // or a postgres:// URL
//	queue, err := task.Open(ctx, db.SQL())
func Open(ctx context.Context, db *sql.DB) (*Queue, error) {
	if _, ok := db.Driver().(*stdlib.Driver); !ok {
		return &Queue{db: db, writer: make(chan struct{}, 1)}, nil
	}
	// DBOS takes only pgx's own kind of pool.
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	var config *pgxpool.Config
	if err := conn.Raw(func(c any) (err error) {
		config, err = pgxpool.ParseConfig(c.(*stdlib.Conn).Conn().Config().ConnString())
		return err
	}); err != nil {
		return nil, err
	}
	config.MaxConns, config.ConnConfig.ConnectTimeout = 16, 10*time.Second
	config.AfterConnect = func(ctx context.Context, c *pgx.Conn) error {
		_, err := c.Exec(ctx, fmt.Sprint("SET idle_in_transaction_session_timeout = ", stallLimit.Milliseconds()))
		return err
	}
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, err
	}
	return &Queue{db: stdlib.OpenDBFromPool(pool), pool: pool}, nil
}

// Close frees what the queue holds, but not the database that it was given.
// Call it after [Queue.Work] has returned.
func (q *Queue) Close() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	var err error
	if q.client != nil {
		err = dbos.Shutdown(q.client, stallLimit)
	}
	if q.pool != nil {
		q.db.Close()
		q.pool.Close()
	}
	return err
}

// newEngine also makes DBOS's tables, if they are missing.
func (q *Queue) newEngine(executor string, log *slog.Logger) (dbos.Context, error) {
	c := dbos.Config{AppName: "tau", ApplicationVersion: formatVersion, ExecutorID: executor, Logger: log, SystemDBPool: q.pool}
	if q.pool == nil {
		c.SQLiteSystemDB = q.db
	}
	return dbos.NewContext(context.Background(), c)
}

func (q *Queue) engine() (_ dbos.Context, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.client == nil {
		q.client, err = q.newEngine("client", slog.New(slog.DiscardHandler))
	}
	return q.client, err
}

// write calls f in its turn.
func (q *Queue) write(ctx context.Context, f func() error) error {
	if q.writer != nil {
		select {
		case q.writer <- struct{}{}:
			defer func() { <-q.writer }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return f()
}

func (q *Queue) transact(ctx context.Context, f func(*sql.Tx, dbos.Context) error) error {
	engine, err := q.engine()
	if err != nil {
		return err
	}
	return q.write(ctx, func() error {
		tx, err := q.db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }() // does nothing after a commit
		if err := f(tx, engine); err != nil {
			return err
		}
		return tx.Commit()
	})
}
