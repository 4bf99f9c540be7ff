package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Process is a child process whose output is kept.
type Process struct {
	name   string
	cmd    *exec.Cmd
	output output
	exited chan struct{}
	err    error // set before exited is closed
}

// Spawn starts a program, with env added to the environment. The caller's own
// DYNONODE_ settings are not passed on.
func Spawn(program string, env []string, args ...string) (*Process, error) {
	p := &Process{name: filepath.Base(program), cmd: exec.Command(program, args...), exited: make(chan struct{})}
	// A program built with -race would otherwise sleep for a second at its exit.
	p.cmd.Env = []string{"GORACE=atexit_sleep_ms=0"}
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "DYNONODE_") {
			p.cmd.Env = append(p.cmd.Env, variable)
		}
	}
	p.cmd.Env = append(p.cmd.Env, env...)
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.SysProcAttr = &p.output, &p.output, dieWithParent()
	started := make(chan error)
	go func() {
		// To the kernel the parent is this thread, so it must last as long as the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.cmd.Start()
		if started <- err; err == nil {
			p.err = p.cmd.Wait()
			close(p.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// Pid returns the process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Running reports whether the process has started and not yet exited.
func (p *Process) Running() bool {
	if p == nil {
		return false
	}
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Signal sends a signal, and does not wait.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// Pause freezes the process with its sockets open.
func (p *Process) Pause() error { return p.Signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (p *Process) Resume() error { return p.Signal(syscall.SIGCONT) }

// Kill is kill -9, and waits for the exit.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if it has exited
	<-p.exited
}

// Stop sends SIGTERM, and waits for a clean exit.
func (p *Process) Stop() error {
	if err := p.Signal(syscall.SIGTERM); err != nil {
		return fmt.Errorf("%s: %w", p.name, err)
	}
	return p.Wait()
}

// Wait waits for the exit. If that is not clean, the error wraps an *exec.ExitError.
func (p *Process) Wait() error {
	select {
	case <-p.exited:
	case <-time.After(Patience):
		return fmt.Errorf("%s has not exited after %v:\n%s", p.name, Patience, tail(p.Output()))
	}
	if p.err != nil {
		return fmt.Errorf("%s: %w:\n%s", p.name, p.err, tail(p.Output()))
	}
	return nil
}

// await is Await, but gives up as soon as the process has exited.
func (p *Process) await(check func() error) error {
	err := Await(func() error {
		if !p.Running() {
			return nil
		}
		return check()
	})
	if !p.Running() {
		return fmt.Errorf("%s has exited (%v):\n%s", p.name, p.cmd.ProcessState, tail(p.Output()))
	}
	return err
}

// WaitOutput waits until the running process has printed text.
func (p *Process) WaitOutput(text string) error {
	return p.await(func() error {
		if said := p.Output(); !strings.Contains(said, text) {
			return fmt.Errorf("%s has not printed %q:\n%s", p.name, text, tail(said))
		}
		return nil
	})
}

// Output returns the standard output and error so far.
func (p *Process) Output() string {
	p.output.mu.Lock()
	defer p.output.mu.Unlock()
	return p.output.text.String()
}

var crashReport = regexp.MustCompile(`(?m)^(WARNING: DATA RACE|panic: |fatal error: |unexpected fault address)|panic serving`)

// Crash returns an error if the process has printed a Go panic or race report.
func (p *Process) Crash() error {
	said := p.Output()
	if at := crashReport.FindStringIndex(said); at != nil {
		return fmt.Errorf("%s has crashed or raced:\n%.8000s", p.name, said[at[0]:])
	}
	return nil
}

type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func tail(text string) string {
	const keep = 30
	lines := strings.SplitAfter(text, "\n")
	return strings.Join(lines[max(len(lines)-keep, 0):], "")
}
