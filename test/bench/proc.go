package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"
)

// clockTick is the unit of CPU time in /proc.
const clockTick = 10 * time.Millisecond

// cpuTime returns the CPU time of the processes and of their finished children.
func cpuTime(pids []int) (total time.Duration, err error) {
	for _, pid := range pids {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if err != nil {
			return 0, err
		}
		used, err := parseCPUTime(string(stat))
		if err != nil {
			return 0, err
		}
		total += used
	}
	return total, nil
}

func parseCPUTime(stat string) (total time.Duration, err error) {
	// The program's name may hold spaces and brackets, so fields count from its end.
	const utime, cstime = 11, 14
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) <= cstime {
		return 0, fmt.Errorf("no CPU time in %q", stat)
	}
	for _, field := range fields[utime : cstime+1] {
		ticks, err := strconv.ParseInt(field, 10, 64)
		if err != nil {
			return 0, err
		}
		total += time.Duration(ticks) * clockTick
	}
	return total, nil
}

// procField returns the value of the first line "name: value", or "".
func procField(text, name string) string {
	for line := range strings.Lines(text) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// procBytes returns the size in a line "name: 123 kB".
func procBytes(text, name string) (int64, error) {
	size, err := strconv.ParseInt(strings.TrimSuffix(procField(text, name), " kB"), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("reading %s: %w", name, err)
	}
	return size << 10, nil
}

// awaitRest waits until the processes have finished their checkpoints and other background work.
func awaitRest(ctx context.Context, pids []int) error {
	const span, quiet = time.Second, 50 * time.Millisecond
	for last := -time.Hour; ; {
		used, err := cpuTime(pids)
		if err != nil || used-last <= quiet {
			return err
		}
		if last, err = used, sleep(ctx, span); err != nil {
			return err
		}
	}
}

// watchMemory follows a size in /proc/PID/status, of whichever process has most.
func watchMemory(pids []int, name string) (stop func() (int64, error)) {
	return watch(func() (most int64, err error) {
		for _, pid := range pids {
			status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
			if err != nil {
				return 0, err
			}
			size, err := procBytes(string(status), name)
			if err != nil {
				return 0, err
			}
			most = max(most, size)
		}
		return most, nil
	})
}

// watch samples until stop, which returns the peak and the first error, and may be
// called again.
func watch[T cmp.Ordered](sample func() (T, error)) (stop func() (T, error)) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	var peak T
	var failure error
	go func() {
		defer close(done)
		for {
			value, err := sample()
			peak, failure = max(peak, value), cmp.Or(failure, err)
			if sleep(ctx, 50*time.Millisecond) != nil {
				return
			}
		}
	}()
	return func() (T, error) {
		cancel()
		<-done
		return peak, failure
	}
}

func hardware() string {
	read := func(path string) string {
		text, _ := os.ReadFile(path) // what cannot be read is left out
		return string(text)
	}
	facts := []string{fmt.Sprintf("%d cores of %s", runtime.NumCPU(), cmp.Or(procField(read("/proc/cpuinfo"), "model name"), runtime.GOARCH))}
	if memory, err := procBytes(read("/proc/meminfo"), "MemTotal"); err == nil {
		facts = append(facts, fmt.Sprintf("%.0f GiB of memory", float64(memory)/(1<<30)))
	}
	if release := strings.TrimSpace(read("/proc/sys/kernel/osrelease")); release != "" {
		facts = append(facts, "Linux "+release)
	}
	return strings.Join(append(facts, runtime.Version()), ", ")
}
