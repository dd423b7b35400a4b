package app

import (
	"context"

	"github.com/tau/tau/harness/release"
)

// Releases returns the registry in the database, with the audit log.
func (a *App) Releases(ctx context.Context) (release.Registry, error) {
	db, err := a.Database(ctx)
	if err != nil {
		return release.Registry{}, err
	} else if err := db.Governed().Mark(ctx); err != nil {
		return release.Registry{}, err
	}
	log, err := a.Audit(ctx)
	return release.Registry{Store: db.Governed(), Audit: log}, err
}
