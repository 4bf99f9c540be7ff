// Package glob matches the patterns of KEYS and the SCAN family.
package glob

// Match reports whether name matches a Redis pattern, with *, ?, [classes]
// and \escapes. It only ever goes back to the latest star, so it takes at most
// len(pattern) × len(name) steps.
func Match(pattern, name []byte) bool {
	if len(name) == 0 {
		// Redis matches the empty key with one star, but not with two.
		return len(pattern) == 0 || string(pattern) == "*"
	}
	var afterStar, retryFrom []byte
	for len(name) > 0 {
		if len(pattern) > 0 && pattern[0] == '*' {
			if pattern = pattern[1:]; len(pattern) == 0 {
				return true
			}
			afterStar, retryFrom = pattern, name
		} else if rest, ok := matchByte(pattern, name[0]); ok {
			pattern, name = rest, name[1:]
		} else if afterStar != nil {
			retryFrom = retryFrom[1:]
			pattern, name = afterStar, retryFrom
		} else {
			return false
		}
	}
	for len(pattern) > 0 && pattern[0] == '*' {
		pattern = pattern[1:]
	}
	return len(pattern) == 0
}

// matchByte matches c against the first element of pattern, and returns the rest.
func matchByte(pattern []byte, c byte) ([]byte, bool) {
	switch {
	case len(pattern) == 0:
		return nil, false
	case pattern[0] == '?':
		return pattern[1:], true
	case pattern[0] == '[':
		return matchClass(pattern[1:], c)
	case pattern[0] == '\\' && len(pattern) > 1:
		return pattern[2:], pattern[1] == c
	}
	return pattern[1:], pattern[0] == c
}

// matchClass starts after the bracket. A class that is not closed ends with the
// pattern, and a range may run either way.
func matchClass(class []byte, c byte) ([]byte, bool) {
	negated := len(class) > 0 && class[0] == '^'
	if negated {
		class = class[1:]
	}
	member := false
	for len(class) > 0 {
		low, high, size := class[0], class[0], 1
		switch {
		case class[0] == ']':
			return class[1:], member != negated
		case class[0] == '\\' && len(class) > 1:
			low, high, size = class[1], class[1], 2
		case len(class) > 2 && class[1] == '-':
			low, high, size = min(class[0], class[2]), max(class[0], class[2]), 3
		}
		member, class = member || low <= c && c <= high, class[size:]
	}
	return class, member != negated
}
