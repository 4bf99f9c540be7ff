package node

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

var (
	// bareIPv6 matches a value such as [::1]:6379, which YAML takes for a broken list.
	bareIPv6    = regexp.MustCompile(`(?m)^(\x{feff}? *(?:[\w-]+:|-) +)(\[[\w.%]*:[\w:.%]*\](?::\d+| *,)(?:[\w:.%,\[\] -]*[\w\]])?)([ \t]+#.*|[ \t]*\r?)$`)
	lineOfError = regexp.MustCompile(`^yaml: line (\d+): (.*)`)
)

// readSettings returns the file's keys and values, in turn.
func readSettings(path string) (settings []*yaml.Node, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	if len(data) == 0 { // what a failed export leaves; the defaults would found a new cluster
		return nil, fmt.Errorf("%s is empty: put a setting or a comment in it, or leave out --config", path)
	}
	data = bareIPv6.ReplaceAll(data, []byte(`$1"$2"$3`))
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return settings, nil
		} else if err != nil {
			line, reason := explainSyntax(string(data), err.Error())
			return nil, fmt.Errorf("%s:%d: %s", path, line, reason)
		}
		root := document.Content[0]
		if root.Kind != yaml.MappingNode && root.Tag != "!!null" {
			return nil, fmt.Errorf("%s:%d: want lines of the form `key: value`", path, root.Line)
		}
		settings = append(settings, root.Content...)
	}
}

// explainSyntax finds the line of a parser's error, which not all of them give, and
// names the causes that the eye misses. One error quotes a value, perhaps a password,
// so it is reworded.
func explainSyntax(data, complaint string) (line int, reason string) {
	lineAt := func(at int) int { return 1 + strings.Count(data[:max(at, 0)], "\n") }
	if _, anchor, unknown := strings.Cut(complaint, "unknown anchor '"); unknown {
		return lineAt(strings.Index(data, "*"+strings.TrimSuffix(anchor, "' referenced"))), "a value that starts with * needs quotes"
	}
	if at := strings.Index(data, ":\u00a0"); at >= 0 {
		return lineAt(at), "the colon is followed by a no-break space: type a plain one"
	}
	if at := strings.Index("\n"+data, "\n```"); at >= 0 {
		return lineAt(at), "``` is Markdown, not YAML: delete the line"
	}
	if parts := lineOfError.FindStringSubmatch(complaint); parts != nil {
		line, _ = strconv.Atoi(parts[1]) // it is all digits
		return line, "not YAML: " + parts[2]
	}
	if strings.Contains(complaint, "UTF-8") || strings.Contains(complaint, "control characters") {
		return lineAt(strings.IndexFunc(data, func(r rune) bool {
			return r == utf8.RuneError || unicode.IsControl(r) && !unicode.IsSpace(r)
		})), "this is not UTF-8 text"
	}
	return 1, "not YAML: " + strings.TrimPrefix(complaint, "yaml: ") // the parser leaves out line 1
}
