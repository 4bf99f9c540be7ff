package request

import (
	"iter"

	"dynonode/internal/command"
	"dynonode/internal/record"
)

// KeysOf yields the keys that prepared requests name.
func KeysOf(requests []*Request) iter.Seq[record.Key] {
	return func(yield func(record.Key) bool) {
		for _, r := range requests {
			if !yieldAll(r.Keys, yield) {
				return
			}
		}
	}
}

// Keys yields the keys that the bundle's tasks and commands name.
func (b *Bundle) Keys(yield func(record.Key) bool) {
	for t := range b.Tasks {
		task := &b.Tasks[t]
		if !yieldAll(task.Keys, yield) {
			return
		}
		for c := range task.Commands {
			if !yieldAll(task.Commands[c].Keys, yield) {
				return
			}
		}
	}
}

// ElementsOf yields the elements that prepared requests name, with their keys.
func ElementsOf(requests []*Request) iter.Seq2[record.Key, []record.Element] {
	return func(yield func(record.Key, []record.Element) bool) {
		for _, r := range requests {
			if !yieldElements(r.Spec, r.Args, r.Keys, yield) {
				return
			}
		}
	}
}

// Elements yields the elements that the bundle's commands name, with their keys.
func (b *Bundle) Elements(yield func(record.Key, []record.Element) bool) {
	for t := range b.Tasks {
		for i := range b.Tasks[t].Commands {
			c := &b.Tasks[t].Commands[i]
			if !yieldElements(c.Spec, c.Args, c.Keys, yield) {
				return
			}
		}
	}
}

// yieldElements yields the elements that one command names, if there are any. They are always of its first key.
func yieldElements(spec *command.Spec, args [][]byte, keys []record.Key, yield func(record.Key, []record.Element) bool) (more bool) {
	elements := spec.NamedElements(args)
	if len(elements) == 0 {
		return true
	}
	return yield(keys[0], elements)
}

func yieldAll(keys []record.Key, yield func(record.Key) bool) (more bool) {
	for _, key := range keys {
		if !yield(key) {
			return false
		}
	}
	return true
}
