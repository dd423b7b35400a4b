package session

// The events that sessions add to an agent's stream.
type (
	// CompactionStart says that a summary is being written.
	CompactionStart struct {
		Reason Reason `json:"reason"`
	}
	// CompactionEnd says how that went. Without a Result, history is as it was.
	CompactionEnd struct {
		Reason    Reason     `json:"reason"`
		Result    *Compacted `json:"result,omitzero"`
		Aborted   bool       `json:"aborted"`
		WillRetry bool       `json:"willRetry"` // the request that overflowed
		Error     string     `json:"errorMessage,omitzero"`
	}

	// SummaryRetry says that a request for a summary failed, and will be sent again.
	SummaryRetry struct {
		Attempt     int    `json:"attempt"`
		MaxAttempts int    `json:"maxAttempts"`
		DelayMs     int64  `json:"delayMs"`
		Error       string `json:"errorMessage"`
	}
	// SummaryAttempt says that it is being sent again.
	SummaryAttempt struct {
		Source string `json:"source"` // "compaction" or "branchSummary"
		Reason Reason `json:"reason,omitzero"`
	}
	// SummaryRetryEnd says that the retries are over.
	SummaryRetryEnd struct{}
)

func (CompactionStart) Type() string { return "compaction_start" }
func (CompactionEnd) Type() string   { return "compaction_end" }
func (SummaryRetry) Type() string    { return "summarization_retry_scheduled" }
func (SummaryAttempt) Type() string  { return "summarization_retry_attempt_start" }
func (SummaryRetryEnd) Type() string { return "summarization_retry_finished" }
