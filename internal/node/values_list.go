package node

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/spf13/pflag"

	"dynonode/internal/server"
)

const defaultGossipPort = "7946"

// list is a flag of comma-separated items. Giving it again adds to it.
type list[T any] struct {
	target *[]T
	parse  func(string) (T, error)
	format func(T) string
}

// itemized is a flag that a file can give as a list, whose items may then hold commas.
type itemized interface{ add(item string) error }

func (l list[T]) Type() string { return "list" }

func (l list[T]) String() string { return strings.Join(l.items(), ",") }

func (l list[T]) items() []string {
	items := make([]string, len(*l.target))
	for i, item := range *l.target {
		items[i] = l.format(item)
	}
	return items
}

func (l list[T]) Set(text string) error {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			if err := l.add(item); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l list[T]) add(item string) error {
	parsed, err := l.parse(item)
	if err != nil {
		return fmt.Errorf("%q: %w", item, err)
	}
	*l.target = append(*l.target, parsed)
	return nil
}

func seeds(target *[]string) pflag.Value {
	return list[string]{target, func(s string) (string, error) {
		if bare := strings.Trim(s, "[]"); isHost(bare) {
			s = net.JoinHostPort(bare, defaultGossipPort)
		}
		if !isAddress(s) || strings.HasPrefix(s, ":") || strings.HasSuffix(s, ":0") {
			return "", errors.New("want HOST or HOST:PORT")
		}
		return s, nil
	}, func(s string) string { return s }}
}

func prefixes(target *[]server.PrefixLevels) pflag.Value {
	return list[server.PrefixLevels]{target, func(s string) (p server.PrefixLevels, err error) {
		at := strings.LastIndexByte(s, '=')
		if at < 0 {
			return p, errors.New("want PREFIX=LEVEL or PREFIX=READ/WRITE")
		}
		read, write, both := strings.Cut(s[at+1:], "/")
		if !both {
			write = read
		}
		if p.Prefix = s[:at]; strings.Contains(strings.ToUpper(p.Prefix), "=DC_") {
			return p, errors.New("want a comma between one prefix's level and the next prefix")
		}
		if strings.HasSuffix(p.Prefix, " ") {
			return p, errors.New("want no space before the =")
		}
		if strings.HasSuffix(p.Prefix, "*") {
			return p, errors.New("want a prefix, not a pattern: leave out the *")
		}
		return p, cmp.Or(level(&p.Read).Set(read), level(&p.Write).Set(write))
	}, func(p server.PrefixLevels) string { return fmt.Sprintf("%s=%s/%s", p.Prefix, p.Read, p.Write) }}
}
