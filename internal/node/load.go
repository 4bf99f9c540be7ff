package node

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
)

const configFlag = "config"

// Load fills in the flags that the command line has left alone: from the
// environment, and failing that from the configuration file.
func Load(flags *pflag.FlagSet, getenv func(string) string) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		name := "DYNONODE_" + strings.ToUpper(keyOf(f.Name))
		if text := getenv(name); text != "" && !f.Changed {
			if invalid := f.Value.Set(text); invalid != nil {
				err = errors.Join(err, fmt.Errorf("%s=%q: %w", name, text, invalid))
			}
			f.Changed = true
			setOrigin(f, name)
		}
	})
	if path := flags.Lookup(configFlag).Value.String(); err == nil && path != "" {
		return loadFile(flags, path)
	}
	return err
}

func setOrigin(f *pflag.Flag, origin string) {
	if f.Annotations == nil {
		f.Annotations = map[string][]string{}
	}
	f.Annotations[originMark] = []string{origin}
}

func keyOf(flag string) string { return strings.ReplaceAll(flag, "-", "_") }

// firstWord keeps the value of a mistyped line, perhaps a password, out of messages.
func firstWord(key string) string {
	if end := strings.IndexAny(key, ":= "); end >= 0 {
		return key[:end+1] + "..."
	}
	return key
}

// syntaxError adds the line to those of the parser's errors that have none. One
// of them also quotes a value, perhaps a password, so it is reworded.
func syntaxError(path string, data []byte, err error) error {
	text, at := err.Error(), 0 // the parser leaves out line 1
	_, anchor, unknown := strings.Cut(text, "unknown anchor '")
	switch {
	case unknown:
		at = bytes.Index(data, []byte("*"+strings.TrimSuffix(anchor, "' referenced")))
		err = errors.New("a value that starts with * needs quotes")
	case strings.HasPrefix(text, "yaml: line "):
		return fmt.Errorf("%s: %w", path, err)
	case strings.Contains(text, "UTF-8") || strings.Contains(text, "control characters"):
		at = bytes.IndexFunc(data, func(r rune) bool { return r == utf8.RuneError || unicode.IsControl(r) && !unicode.IsSpace(r) })
	}
	return fmt.Errorf("%s:%d: %w", path, 1+bytes.Count(data[:max(at, 0)], []byte("\n")), err)
}

func loadFile(flags *pflag.FlagSet, path string) error {
	settings, err := readSettings(path)
	if err != nil {
		return err
	}
	seen := map[string]int{}
	for i := 0; i < len(settings); i += 2 {
		key, val := settings[i], settings[i+1]
		f := flags.Lookup(strings.ReplaceAll(key.Value, "_", "-"))
		switch {
		case f == nil || f.Name == configFlag:
			err = fmt.Errorf("unknown key %q: the keys are the flags of `dynonode serve --help`, with _ for -", firstWord(key.Value))
		case seen[f.Name] != 0:
			err = fmt.Errorf("%s is already set on line %d", key.Value, seen[f.Name])
		case !f.Changed:
			if err = setFromFile(f.Value, val); err != nil {
				err = fmt.Errorf("%s: %w", key.Value, err)
			}
			setOrigin(f, fmt.Sprintf("%s:%d", path, key.Line))
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", path, key.Line, err)
		}
		seen[f.Name] = key.Line
	}
	return nil
}

// readSettings returns the file's keys and values, in turn.
func readSettings(path string) (settings []*yaml.Node, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return settings, nil
		} else if err != nil {
			return nil, syntaxError(path, data, err)
		}
		root := document.Content[0]
		if root.Kind != yaml.MappingNode && root.Tag != "!!null" {
			return nil, fmt.Errorf("%s:%d: want lines of the form `key: value`", path, root.Line)
		}
		settings = append(settings, root.Content...)
	}
}

func setFromFile(flag pflag.Value, val *yaml.Node) error {
	items, isList := flag.(itemized)
	switch {
	case val.Kind == yaml.AliasNode:
		return setFromFile(flag, val.Alias)
	case val.Style&yaml.TaggedStyle != 0 && val.Tag != "!!str": // YAML would drop its first word
		return errors.New("a value that starts with ! needs quotes")
	case val.Kind == yaml.ScalarNode && val.Tag == "!!null" && val.Value == "" && isList:
		return nil
	case val.Kind == yaml.ScalarNode && val.Tag == "!!null":
		return errors.New("it has no value: give one, or leave the key out")
	case val.Kind == yaml.ScalarNode:
		return flag.Set(strings.TrimRight(val.Value, "\n")) // a block ends in a line break
	case val.Kind != yaml.SequenceNode || !isList:
		if isList {
			return errors.New("want a list, or one comma-separated string")
		}
		return errors.New("want a single value")
	}
	for _, item := range val.Content {
		if item.Kind != yaml.ScalarNode {
			return fmt.Errorf("line %d: want a plain item; quotes around it may help", item.Line)
		}
		if err := items.add(item.Value); err != nil {
			return err
		}
	}
	return nil
}

// readSecret returns the one line of a file.
func readSecret(flag, path string, shortest int) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", flag, err)
	}
	secret := strings.Trim(strings.TrimPrefix(string(data), "\ufeff"), "\r\n")
	if len(secret) < shortest || strings.ContainsAny(secret, "\r\n\x00") {
		return "", fmt.Errorf("%s: %s must hold one UTF-8 line of at least %d characters", flag, path, shortest)
	}
	return secret, nil
}
