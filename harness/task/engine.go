package task

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"path/filepath"
	"strings"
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
	db     *sql.DB       // the caller's, for reading
	writer *sql.DB       // the queue's own, shared with DBOS
	pool   *pgxpool.Pool // behind writer, on PostgreSQL

	mu     sync.Mutex
	client dbos.Context // made when first needed, and never launched
}

// Open returns the queue in a database that package sqlstore has opened:
//
//	db, err := sqlstore.Open(ctx, "tasks.db") // or a postgres:// URL
//	queue, err := task.Open(ctx, db.SQL())
func Open(ctx context.Context, db *sql.DB) (*Queue, error) {
	if _, ok := db.Driver().(*stdlib.Driver); ok {
		return openPostgres(ctx, db)
	}
	var path string
	if err := db.QueryRowContext(ctx, `SELECT file FROM pragma_database_list WHERE name = 'main'`).Scan(&path); err != nil {
		return nil, err
	}
	if path == "" {
		return nil, fmt.Errorf("%w: tasks need a database that lasts, not one in memory: name a file", ErrInvalid)
	}
	writer, err := sql.Open("sqlite", "file:///"+strings.TrimPrefix((&url.URL{Path: filepath.ToSlash(path)}).EscapedPath(), "/")+
		"?_txlock=immediate&_pragma=busy_timeout(60000)&_pragma=foreign_keys(1)&_pragma=synchronous(NORMAL)")
	if err != nil {
		return nil, err
	}
	writer.SetMaxOpenConns(1) // with more, writers would poll for the file's lock, and empty each other's cache
	return &Queue{db: db, writer: writer}, nil
}

// openPostgres connects as db does. DBOS takes only pgx's own kind of pool.
func openPostgres(ctx context.Context, db *sql.DB) (*Queue, error) {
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
	return &Queue{db: db, writer: stdlib.OpenDBFromPool(pool), pool: pool}, nil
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
	err = errors.Join(err, q.writer.Close())
	if q.pool != nil {
		q.pool.Close()
	}
	return err
}

// newEngine also makes DBOS's tables, if they are missing.
func (q *Queue) newEngine(executor string, log *slog.Logger) (dbos.Context, error) {
	c := dbos.Config{AppName: "tau", ApplicationVersion: formatVersion, ExecutorID: executor, Logger: log, SystemDBPool: q.pool}
	if q.pool == nil {
		c.SQLiteSystemDB = q.writer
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

func (q *Queue) transact(ctx context.Context, f func(*sql.Tx, dbos.Context) error) error {
	engine, err := q.engine()
	if err != nil {
		return err
	}
	tx, err := q.writer.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	if err := f(tx, engine); err != nil {
		return err
	}
	return tx.Commit()
}
