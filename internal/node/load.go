package node

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
)

const (
	configFlag = "config"
	// originMark is the annotation that says where Load found a flag's value.
	originMark = "origin"
)

// Load fills in the flags that the command line has left alone: from the
// environment, and failing that from the configuration file.
func Load(flags *pflag.FlagSet, getenv func(string) string) error {
	if err := loadEnvironment(flags, getenv); err != nil {
		return err
	}
	if path := flags.Lookup(configFlag).Value.String(); path != "" {
		return loadFile(flags, path)
	}
	return nil
}

func defaultFlags() *pflag.FlagSet {
	cfg := DefaultConfig()
	return cfg.Flags()
}

// claim returns what a value for f from origin is to set. If f has been given already,
// that is a spare, so that a bad value does not lie in wait behind a good one.
func claim(f *pflag.Flag, origin string) pflag.Value {
	if f.Changed {
		return defaultFlags().Lookup(f.Name).Value
	}
	if f.Annotations == nil {
		f.Annotations = map[string][]string{}
	}
	f.Changed, f.Annotations[originMark] = true, []string{origin}
	return f.Value
}

func keyOf(flag string) string { return strings.ReplaceAll(flag, "-", "_") }

// firstWord keeps the value of a mistyped line, perhaps a password, out of messages.
func firstWord(key string) string {
	if end := strings.IndexAny(key, ":= \t\u00a0"); end >= 0 {
		return key[:end] + "..."
	}
	return key
}

func loadFile(flags *pflag.FlagSet, path string) error {
	settings, err := readSettings(path)
	if err != nil {
		return err
	}
	seen := map[string]int{}
	for i := 0; i < len(settings); i += 2 {
		key, val := settings[i], settings[i+1]
		place := fmt.Sprintf("%s:%d", path, key.Line)
		f := flags.Lookup(strings.ReplaceAll(key.Value, "_", "-"))
		switch {
		case f == nil:
			typed := firstWord(key.Value)
			return fmt.Errorf("%s: unknown key %q: the nearest is %s", place, typed, keyOf(NearestFlag(typed, flags)))
		case f.Name == configFlag:
			return fmt.Errorf("%s: one file cannot include another", place)
		case seen[f.Name] != 0:
			return fmt.Errorf("%s: %s is already set on line %d", place, key.Value, seen[f.Name])
		}
		if line, err := setFromFile(f, claim(f, place), val); err != nil {
			return fmt.Errorf("%s:%d: %s: %w", path, line, key.Value, err)
		}
		seen[f.Name] = key.Line
	}
	return nil
}

// setFromFile sets target, a value of f's kind. If it cannot, it says at which line.
func setFromFile(f *pflag.Flag, target pflag.Value, val *yaml.Node) (line int, err error) {
	if val.Kind == yaml.AliasNode {
		val = val.Alias
	}
	items, isList := target.(itemized)
	switch err = checkNothingDropped(f, val); {
	case err != nil:
	case val.Tag == "!!null" && val.Value == "" && isList:
	case val.Tag == "!!null":
		err = errors.New("it has no value: give one, or leave the key out")
	case val.Kind == yaml.ScalarNode && val.Value == "" && f.DefValue == "": // as WriteSettings has it
	case val.Kind == yaml.ScalarNode:
		text := strings.TrimRight(val.Value, "\n") // a block ends in a line break
		err = Discreet(f, text, target.Set(text))
	case !isList:
		err = errors.New("want a single value")
	case val.Kind != yaml.SequenceNode:
		err = errors.New("want a list, or one comma-separated string")
	default:
		return addFromFile(f, items, val.Content)
	}
	return val.Line, err
}

func addFromFile(f *pflag.Flag, target itemized, items []*yaml.Node) (line int, err error) {
	for _, item := range items {
		if item.Kind != yaml.ScalarNode || item.Tag == "!!null" {
			return item.Line, errors.New("want a plain item; quotes around it may help")
		}
		if err := cmp.Or(checkNothingDropped(f, item), Discreet(f, item.Value, target.add(item.Value))); err != nil {
			return item.Line, err
		}
	}
	return 0, nil
}

// checkNothingDropped refuses a value whose first word YAML has taken for its own.
func checkNothingDropped(f *pflag.Flag, val *yaml.Node) error {
	switch {
	case val.Style&yaml.TaggedStyle != 0 && val.Tag != "!!str":
		return errors.New("a value that starts with ! needs quotes")
	case val.Anchor != "" && IsSecret(f):
		return errors.New("a value that starts with & needs quotes")
	}
	return nil
}
