package transfer

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"dynonode/internal/rdb"
	"dynonode/internal/resp"
)

// This file has what an applier does with the source's scripts and function libraries.

func (a *applier) library(code []byte) error {
	loaded, err := a.writer.loadLibrary(code)
	if loaded {
		a.libraries[libraryName(code)] = string(code)
	}
	return err
}

// changeCode applies a command about functions or scripts at once, in a form that is safe to repeat.
func (a *applier) changeCode(line command) error {
	switch sub := line[min(1, len(line)-1)]; {
	case resp.Is(line[0], "script") && !resp.Is(sub, "load"):
		return nil
	case resp.Is(line[0], "function") && resp.Is(sub, "load"):
		return a.library(line[len(line)-1])
	case resp.Is(sub, "restore") && len(line) >= 3 && !hasWord(line[3:], "flush"):
		line = append(slices.Clone(line[:3]), []byte("REPLACE"))
	}
	_, err := a.fence.ask(0, line)
	switch {
	case err == nil || errors.Is(err, refusal("ERR Library not found")):
		a.noteLibraries(line)
		return nil
	case refused(err):
		return a.problem(fmt.Sprintf("%.20s: not applied: %v", line[:min(2, len(line))], err))
	}
	return err
}

// noteLibraries takes in a command that changeCode has applied.
func (a *applier) noteLibraries(line command) {
	switch sub := line[min(1, len(line)-1)]; {
	case resp.Is(sub, "flush"):
		clear(a.libraries)
	case resp.Is(sub, "delete") && len(line) == 3:
		delete(a.libraries, string(line[2]))
	case resp.Is(sub, "restore") && len(line) >= 3:
		if hasWord(line[3:], "flush") {
			clear(a.libraries)
		}
		restored, _ := rdb.ReadLibraries(line[2], math.MaxInt64) // the cluster has just read the same payload
		for _, code := range restored {
			a.libraries[libraryName([]byte(code))] = code
		}
	}
}

// deleteOutdatedLibraries deletes the libraries that have come from the source, unless its snapshot has them unchanged.
// A library is refused while another has a function of the same name. So if a function has
// moved, the library that had it must be gone before any of the snapshot's is loaded.
func (a *applier) deleteOutdatedLibraries(inSnapshot map[string]string) error {
	for name, code := range a.libraries {
		if inSnapshot[name] == code {
			continue
		}
		if err := a.changeCode(words("FUNCTION", "DELETE", name)); err != nil {
			return err
		}
	}
	return nil
}
