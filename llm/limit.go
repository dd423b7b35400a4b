package llm

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/time/rate"
)

// RateLimit returns a [Middleware] that starts at most so many requests in a
// window, evenly spaced and with no burst. All the models that it wraps share
// the one allowance, so make one for each API key.
func RateLimit(requests int, window time.Duration) Middleware {
	limiter := rate.NewLimiter(rate.Every(window/time.Duration(max(requests, 1))), 1)
	return func(ctx context.Context, req Request, next Func) (Message, error) {
		slot := limiter.Reserve()
		if wait := slot.Delay(); wait > 0 {
			req.Notify(Notice{Kind: NoticeRateLimit, Delay: wait})
			if err := sleep(ctx, slot.Delay()); err != nil {
				slot.Cancel()
				return Message{}, err
			}
		}
		return next(ctx, req)
	}
}

// Timeout returns a [Middleware] that fails a call with [ErrTimeout] once it has
// taken limit, whether or not its answer is still arriving.
func Timeout(limit time.Duration) Middleware {
	return func(ctx context.Context, req Request, next Func) (Message, error) {
		attempt, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		m, err := next(attempt, req)
		if err != nil && ctx.Err() == nil && errors.Is(attempt.Err(), context.DeadlineExceeded) {
			err = &Error{Kind: ErrTimeout, Provider: m.Provider, Message: fmt.Sprintf("no whole answer in %v", limit)}
		}
		return m, err
	}
}
