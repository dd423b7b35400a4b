package llm

import (
	"fmt"
	"slices"
	"strings"
)

// Info describes a model. It holds no secret, and its JSON form is pi's.
type Info struct {
	ID            string   `json:"id"`
	Name          string   `json:"name"`
	Provider      string   `json:"provider"`
	API           string   `json:"api"` // the wire API, such as "anthropic-messages"
	BaseURL       string   `json:"baseUrl"`
	Reasoning     bool     `json:"reasoning"`
	Input         []string `json:"input"` // "text", and perhaps "image"
	Price         Price    `json:"cost"`
	ContextWindow int      `json:"contextWindow"`
	MaxTokens     int      `json:"maxTokens"`
	// LevelMap gives the provider's own word for a thinking level; nil hides the level.
	LevelMap map[Level]*string `json:"thinkingLevelMap,omitempty"`
}

// String returns "provider/id".
func (i Info) String() string { return i.Provider + "/" + i.ID }

// SeesImages reports whether the model takes images.
func (i Info) SeesImages() bool { return slices.Contains(i.Input, "image") }

// A Level says how hard a model should think. The zero Level means LevelOff.
type Level string

// The thinking levels, from least to most.
const (
	LevelOff     Level = "off"
	LevelMinimal Level = "minimal"
	LevelLow     Level = "low"
	LevelMedium  Level = "medium"
	LevelHigh    Level = "high"
	LevelXHigh   Level = "xhigh"
	LevelMax     Level = "max"
)

var levels = []Level{LevelOff, LevelMinimal, LevelLow, LevelMedium, LevelHigh, LevelXHigh, LevelMax}

// ParseLevel returns the level called name, in any case.
func ParseLevel(name string) (Level, error) {
	if l := Level(strings.ToLower(name)); slices.Contains(levels, l) {
		return l, nil
	}
	return "", fmt.Errorf("unknown thinking level %q: use one of %v", name, levels)
}

// Levels returns the thinking levels that the model offers, from least to most.
// Those above LevelHigh need an entry in LevelMap.
func (i Info) Levels() []Level {
	if !i.Reasoning {
		return []Level{LevelOff}
	}
	return slices.DeleteFunc(slices.Clone(levels), func(l Level) bool {
		word, mapped := i.LevelMap[l]
		return word == nil && (mapped || l == LevelXHigh || l == LevelMax)
	})
}

// Clamp returns the least level on offer that is at least l, else the highest.
func (i Info) Clamp(l Level) Level {
	nearest := LevelOff
	for _, nearest = range i.Levels() {
		if slices.Index(levels, nearest) >= slices.Index(levels, l) {
			break
		}
	}
	return nearest
}
