package node

import (
	"context"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"

	"dynonode/internal/admin"
)

const maxEvents, maxEventBytes = 100, 400

// secretKey is a second line of defence: no part logs a secret.
var secretKey = regexp.MustCompile(`(?i)pass|secret|token`)

// eventLog is the latest lines of the log, oldest first.
type eventLog struct {
	mu     sync.Mutex
	events []admin.Event
}

// tap returns a logger that writes to both logger and l. l takes info and above,
// whatever the level of logger.
func (l *eventLog) tap(logger *slog.Logger) *slog.Logger {
	return slog.New(slog.NewMultiHandler(logger.Handler(), eventHandler{log: l}))
}

func (l *eventLog) add(e admin.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if last := len(l.events) - 1; last >= 0 && l.events[last].Message == e.Message && l.events[last].Details == e.Details {
		l.events[last].Time = e.Time
		l.events[last].Count++
		return
	}
	l.events = append(l.events[max(len(l.events)+1-maxEvents, 0):], e)
}

func (l *eventLog) all() []admin.Event {
	l.mu.Lock()
	defer l.mu.Unlock()
	return append([]admin.Event{}, l.events...)
}

type eventHandler struct {
	log   *eventLog
	attrs []slog.Attr
}

func (eventHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }
func (h eventHandler) WithGroup(string) slog.Handler                  { return h }

func (h eventHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return eventHandler{h.log, slices.Concat(h.attrs, attrs)}
}

func (h eventHandler) Handle(_ context.Context, r slog.Record) error {
	var pairs []string
	for _, attr := range slices.AppendSeq(slices.Clone(h.attrs), r.Attrs) {
		if !secretKey.MatchString(attr.Key) {
			pairs = append(pairs, attr.Key+"="+attr.Value.Resolve().String())
		}
	}
	details := strings.Join(pairs, " ")
	if len(details) > maxEventBytes {
		details = strings.ToValidUTF8(details[:maxEventBytes], "") + "…"
	}
	h.log.add(admin.Event{Time: r.Time, Level: r.Level.String(), Message: r.Message, Details: details, Count: 1})
	return nil
}
