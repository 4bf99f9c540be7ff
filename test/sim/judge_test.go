package sim

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"dynonode/test/linear"
)

// judge returns an error if what happened to a key breaks a promise for its family.
func (o outcome) judge(key string, ops []*linear.Op) error {
	final := o.final[key]
	family, _, _ := strings.Cut(strings.ReplaceAll(key, "-", ":"), ":")
	var complaint string
	switch {
	case family == "linear" || family == "register" && !o.hinted:
		const afterAll = 1 << 60
		return linear.Check(append(ops, &linear.Op{Via: "every replica", Args: []string{"GET", key}, Reply: final, Call: afterAll, Return: afterAll + 1}))
	case family == "ticket":
		complaint = judgeTickets(ops, final)
	case family == "counter":
		complaint = judgeCounter(ops, final)
	case family == "once" && (!o.hinted || !o.lossy):
		complaint = judgeOnce(ops, final)
	case family == "ordered" && !o.hinted:
		complaint = judgeOrdered(ops, final)
	case family == "gather" || family == "queue":
		complaint = judgeItems(ops, final)
	case family == "shuttle":
		ops, final = append(slices.Clip(ops), o.byKey[twin(key)]...), final+" "+o.final[twin(key)]
		complaint = judgeItems(ops, final)
	case family == "fleeting":
		complaint = judgeFleeting(ops)
	}
	if complaint != "" {
		return fmt.Errorf("%s ends as %s, and %s:\n%s", key, final, complaint, linear.Format(ops))
	}
	return nil
}

func number(value string) int64 {
	n, _ := strconv.ParseInt(value, 10, 64) // an absent counter is 0
	return n
}

func judgeTickets(ops []*linear.Op, final string) string {
	drawn, uncertain := map[string]bool{}, 0
	for _, op := range ops {
		if op.Uncertain() {
			uncertain++
		} else if op.Answered() {
			if drawn[op.Reply] {
				return "two clients drew " + op.Reply
			}
			drawn[op.Reply] = true
		}
	}
	if n := int(number(final)); n < len(drawn) || n > len(drawn)+uncertain {
		return fmt.Sprintf("%d increments were answered and %d uncertain", len(drawn), uncertain)
	}
	return ""
}

func judgeCounter(ops []*linear.Op, final string) string {
	for _, op := range ops {
		step := max(number(op.Args[2]), number(op.Args[len(op.Args)-1]))
		if times := number(final) / step % 4; times > 1 || times == 1 && op.Refused() || times == 0 && op.Answered() {
			return fmt.Sprintf("the increment by %d has counted %d times", step, times)
		}
	}
	return ""
}

func judgeOnce(ops []*linear.Op, final string) string {
	set, del := ops[0], ops[len(ops)-1]
	switch mayBeDeleted := del != set && !del.Refused(); {
	case final != linear.Nil && (final != set.Args[2] || set.Refused()):
		return "nothing has stored that"
	case final != linear.Nil && del.Reply == "1":
		return "it was deleted"
	case final == linear.Nil && set.Answered() && !mayBeDeleted:
		return "an acknowledged write is lost"
	}
	return ""
}

func judgeOrdered(ops []*linear.Op, final string) string {
	latest := linear.Nil
	for _, op := range ops {
		written := linear.Nil
		if op.Args[0] != "DEL" {
			written = op.Args[2]
		}
		if op.Answered() {
			latest = written
		} else if op.Uncertain() && written == final {
			return ""
		}
	}
	if final != latest {
		return "the last acknowledged write left " + latest
	}
	return ""
}

func judgeFleeting(ops []*linear.Op) string {
	gone := false
	for _, op := range ops[1:] {
		if ops[0].Reply == "OK" && op.Answered() {
			if gone && op.Reply != linear.Nil {
				return "it came back after it had expired"
			}
			gone = op.Reply == linear.Nil
		}
	}
	return ""
}

// judgeItems checks collections whose items were each added once. An item may be gone
// only through a pop, and be there twice only through a move that was uncertain.
func judgeItems(ops []*linear.Op, final string) string {
	seen := map[string]int{}
	for item := range strings.FieldsSeq(final) {
		seen[item]++
	}
	mayLose, mayRepeat := 0, 0
	for _, op := range ops {
		switch name := op.Args[0]; {
		case name == "LPOP" && op.Uncertain():
			mayLose++
		case name == "LPOP" && op.Answered():
			seen[op.Reply]++
		case name == "LMOVE" && op.Uncertain():
			mayRepeat++
		}
	}
	for _, op := range ops {
		if !slices.Contains([]string{"SADD", "HSET", "RPUSH", "XADD"}, op.Args[0]) {
			continue
		}
		for _, item := range op.Args[2:] {
			if item == "v" || item == "*" { // a field's value, or a request for an id
				continue
			}
			if seen[item] == 0 && op.Answered() {
				mayLose--
			}
			switch mayRepeat -= max(seen[item]-1, 0); {
			case seen[item] > 0 && op.Refused():
				return item + " was refused, and is there"
			case mayLose < 0:
				return item + " is lost"
			case mayRepeat < 0:
				return item + " is repeated"
			}
		}
	}
	return ""
}
