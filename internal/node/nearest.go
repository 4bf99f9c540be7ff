package node

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/pflag"
)

// nearest returns the name that typed most likely stands for. One that holds all of
// typed, as DC_ONE does "one", comes before any that does not.
func nearest(typed string, names []string) string {
	fold := strings.NewReplacer("-", "", "_", "")
	typed = fold.Replace(strings.ToLower(typed))
	distance := func(name string) int {
		name = fold.Replace(strings.ToLower(name))
		edits := levenshtein.ComputeDistance(typed, name)
		if !strings.Contains(name, typed) && edits > 1 {
			edits += 1000
		}
		return edits
	}
	return slices.MinFunc(names, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
}

// NearestFlag returns the name of the flag that typed most likely stands for.
func NearestFlag(typed string, flags *pflag.FlagSet) string {
	var names []string
	flags.VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
	return nearest(typed, names)
}
