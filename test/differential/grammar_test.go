package differential

import (
	"maps"
	"strings"
)

// grammar gives the choices for each word that is not meant literally. They are
// separated by "|", and may hold further such words.
type grammar map[string]string

// commonWords are those that every grammar has. Other lower-case words go to generator.word.
var commonWords = grammar{"key": "a|b|c|{t}1|{t}2"}

func (rules grammar) with(more grammar) grammar {
	rules = maps.Clone(rules)
	maps.Copy(rules, more)
	return rules
}

func (rules grammar) derive(g generator, phrase string) (args []string) {
	for word := range strings.FieldsSeq(phrase) {
		if choices, ok := rules[word]; ok {
			args = append(args, rules.derive(g, g.pick(strings.Split(choices, "|")...))...)
		} else {
			args = append(args, g.word(word))
		}
	}
	return args
}

// line derives a "command", which now and then is cut short or too long.
func (rules grammar) line(g generator) []string {
	switch args := rules.derive(g, "command"); {
	case g.oneIn(40):
		return args[:1+g.IntN(len(args))]
	case g.oneIn(40):
		return append(args, "extra")
	default:
		return args
	}
}

// derived compares a pipeline of n random commands.
func (p *pair) derived(g generator, rules grammar, n int) {
	p.t.Helper()
	commands := make([][]string, n)
	for i := range commands {
		commands[i] = rules.line(g)
	}
	p.pipeline(commands...)
}
