package sandbox

// Available reports why this system cannot confine commands, or nil if it can.
func Available() error { return nil }
