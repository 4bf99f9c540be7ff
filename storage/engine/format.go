package engine

import "fmt"

// LatestFormat is the highest format of the data that this program reads.
const LatestFormat = 2

// StateKey names the row of Meta whose body starts with the format, as a varint. Every later format must keep that.
const StateKey = "state"

// checkFormat refuses data of an unknown format. It must come before any search for damage: a later format may
// have other tables, and what is taken for damaged is salvaged or thrown away.
func checkFormat(e Engine, path string) error {
	key := []byte(StateKey)
	view := e.Snapshot()
	state := Unseal(key, view.Table(Meta).Get(key).Value)
	format := state.Uvarint()
	if err := view.Close(); err != nil {
		return err
	}
	// The row is missing in a new store. If it is damaged, those who read the rest of it say so.
	if state.Err() == nil && (format == 0 || format > LatestFormat) {
		return fmt.Errorf("%s has format %d, and this version of dynonode reads only up to %d", path, format, LatestFormat)
	}
	return nil
}
