package e2e

import (
	"strings"
	"testing"
)

func TestConfigPrintsWhatCanBeFedBack(t *testing.T) {
	file := writeFile(t, "\ufeffdc: file\r\nmax_disk: 512mb\r\nrequirepass: hunter2\r\n")
	said := runs(t, []string{"DYNONODE_RACK=r7", "DYNONODE_TO_PASSWORD=hunter2"}, []string{"config", "--config", file, "--dc=flag"}, 0,
		"dc: flag # from --dc\n", "rack: r7 # from DYNONODE_RACK\n", "max_disk: 512MiB # from "+file+":2\n", "replicas: 3\n")
	must(t, equal("the password is shown", strings.Contains(said, "hunter2"), false))
	runs(t, nil, []string{"config", "--config", writeFile(t, said)}, 0, "dc: flag #", "rack: r7 #", "max_disk: 512MiB #")
}

func TestAMistakeStopsTheStart(t *testing.T) {
	a := plan(t, 1).Nodes[0]
	for flag, want := range map[string]string{
		"--requirepas=hunter2":   "the nearest is --requirepass",
		"-requirepass=hunter2":   "two dashes",
		"---requirepass=hunter2": "--name=value",
		"hunter2":                "takes only flags",
		"--config=" + writeFile(t, "dc: a\nrequire_pass: hunter2\n"): `:2: unknown key "require_pass": the nearest is requirepass`,
	} {
		a.Flags = []string{flag}
		refusesToStart(t, a, want)
		must(t, equal("the password is shown", strings.Contains(a.Output(), "hunter2"), false))
	}
	a.Flags, a.Env = nil, []string{"DYNONODE_SEED=a"}
	refusesToStart(t, a, "the nearest is DYNONODE_SEEDS")
}

func TestHelpAndCompletion(t *testing.T) {
	runs(t, nil, []string{"--help"}, 0, "Examples:", "Run nodes:\n  config", "\n  version")
	runs(t, nil, []string{"version"}, 0, "dynonode dev (go")
	runs(t, nil, []string{"__complete", "serve", "--fsync", ""}, 0, "always\neverysec\n")
	runs(t, nil, []string{"__complete", "config", "--read-consistency", ""}, 0, "DC_ONE\nDC_QUORUM\n")
}
