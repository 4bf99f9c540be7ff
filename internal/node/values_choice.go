package node

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/pflag"

	"dynonode/coordinator"
)

var levels = []coordinator.Level{coordinator.One, coordinator.Quorum, coordinator.SafeQuorum, coordinator.EachSafeQuorum}

// menu is a flag with a few named values.
type menu[T any] struct {
	value[T]
	names []string
}

// Choices returns the names that the flag takes, for shell completion.
func (m menu[T]) Choices() []string { return m.names }

// oneOf takes the name of any of options, in any letter case.
func oneOf[T any](target *T, kind string, name func(T) string, options ...T) menu[T] {
	var names []string
	for _, option := range options {
		names = append(names, name(option))
	}
	parse := func(s string) (none T, err error) {
		if i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, s) }); i >= 0 {
			return options[i], nil
		}
		return none, fmt.Errorf("want %s; the nearest is %s", english.WordSeries(names, "or"), nearest(s, names))
	}
	return menu[T]{value[T]{target, kind, parse, name}, names}
}

func choice[T ~string](target *T, choices ...T) pflag.Value {
	return oneOf(target, "mode", func(s T) string { return string(s) }, choices...)
}

func level(target *coordinator.Level) pflag.Value {
	return oneOf(target, "level", coordinator.Level.String, levels...)
}

func logLevel(target *slog.Level) pflag.Value {
	name := func(level slog.Level) string { return strings.ToLower(level.String()) }
	return oneOf(target, "level", name, slog.LevelDebug, slog.LevelInfo, slog.LevelWarn, slog.LevelError)
}
