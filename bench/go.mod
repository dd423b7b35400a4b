module github.com/tau/tau/bench

go 1.26.0

replace github.com/tau/tau => ..
