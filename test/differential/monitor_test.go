package differential

import "slices"

// checkMonitors cannot compare entries: what is slow depends on the machine.
func checkMonitors(p *pair) {
	p.script(`
		SLOWLOG
		SLOWLOG nonsense
		SLOWLOG GET 0
		SLOWLOG GET -2
		SLOWLOG GET x
		SLOWLOG get 1 2
		SLOWLOG LEN x
		SLOWLOG RESET
		SLOWLOG LEN
		SLOWLOG GET
		SLOWLOG GET -1
		LATENCY
		LATENCY LATEST
		LATENCY HISTORY
		LATENCY HISTORY command
		LATENCY RESET
		LATENCY RESET command
		CONFIG GET latency-monitor-threshold`)
	for _, name := range []string{"SLOWLOG", "LATENCY"} {
		help := p.node().do(name, "HELP")
		p.expect(slices.Contains(help.texts(), name+" HELP"), help, name, "HELP")
	}
}
