package sqlstore

// taskSchema is the tables of package task, which works on [DB.SQL]. That way
// a program without tasks does not link their engine.
var taskSchema = schema{"task", []string{`
	CREATE TABLE tau_tasks (
		task TEXT PRIMARY KEY, tenant TEXT NOT NULL, id TEXT NOT NULL, created BIGINT NOT NULL,
		status TEXT NOT NULL, run BIGINT NOT NULL, beat BIGINT NOT NULL,
		state BLOB NOT NULL, payload BLOB NOT NULL, checkpoint BLOB,
		UNIQUE (tenant, id));
	CREATE INDEX tau_tasks_newest ON tau_tasks (tenant, created);
	CREATE INDEX tau_tasks_running ON tau_tasks (status) WHERE status = 'running';
	CREATE TABLE tau_task_events (task TEXT NOT NULL, seq BIGINT NOT NULL, event BLOB NOT NULL, PRIMARY KEY (task, seq)) WITHOUT ROWID`,
}}
