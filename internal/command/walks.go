package command

// countedPops are Fast only without their count.
var countedPops = map[string]bool{"lpop": true, "rpop": true, "spop": true, "zpopmin": true, "zpopmax": true}

// countedWaits are the blocking commands that can take more than one element.
var countedWaits = map[string]bool{"blmpop": true, "bzmpop": true, "xread": true, "xreadgroup": true}

// MayWalk reports whether the command line can touch more elements of a key than it names.
func (s *Spec) MayWalk(args [][]byte) bool {
	switch {
	case s == Transaction:
		return anyStep(args, (*Spec).MayWalk)
	case s.CanBlock():
		return countedWaits[s.Name]
	case s.KindOf(args) == Put:
		return false
	case s.Name == "xadd": // an option starts with a letter, and an id does not
		return len(args) > 2 && len(args[2]) > 0 && args[2][0] >= 'A'
	case s.Name == "move" || s.Name == "renamenx": // they are Fast in Redis, which copies nothing
		return true
	case s.Has(Fast):
		return len(args) > 2 && !s.Has(Grows) && countedPops[s.Name]
	}
	return true
}
