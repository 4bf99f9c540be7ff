package node

import (
	"errors"
	"regexp"
	"strings"

	"github.com/spf13/pflag"
)

// secretMark is the annotation of a flag whose value is never shown.
const secretMark = "secret"

var quotedText = regexp.MustCompile(`"(\\.|[^"\\])*"`)

// IsSecret reports whether f's value must stay out of all output.
func IsSecret(f *pflag.Flag) bool {
	_, marked := f.Annotations[secretMark]
	return marked
}

// Discreet returns f's complaint about a value, without the value or any quoted part
// of it if that is a secret.
func Discreet(f *pflag.Flag, value string, complaint error) error {
	if complaint == nil || !IsSecret(f) {
		return complaint
	}
	text := quotedText.ReplaceAllString(complaint.Error(), "(not shown)")
	for item := range strings.SplitSeq(value, ",") {
		if item = strings.TrimSpace(item); item != "" && strings.Contains(text, item) {
			return errors.New("the value (not shown) is not valid")
		}
	}
	return errors.New(text)
}
