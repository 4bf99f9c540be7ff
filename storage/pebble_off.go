//go:build !pebble

package storage

import "errors"

// engines is those that this program was built with. Pebble would double its size.
var engines = []Engine{Bolt}

func openPebble(Config) (engine, error) {
	return nil, errors.New("this program was built without Pebble: build it with `-tags pebble`")
}
