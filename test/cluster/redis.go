package cluster

import (
	"errors"
	"os"
	"strconv"
)

// Redis is a redis-server with a directory of its own.
type Redis struct {
	*Process
	Addr string

	dir   string
	ports *Ports
}

// NewRedis starts an empty redis-server that saves nothing unless args say so, and
// waits until it is ready.
func NewRedis(args ...string) (*Redis, error) {
	ports, err := ReservePorts(1)
	if err != nil {
		return nil, err
	}
	r := &Redis{Addr: ports.Addr(0), ports: ports}
	if err := r.start(args); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *Redis) start(args []string) (err error) {
	if r.dir, err = os.MkdirTemp("", "dynonode-redis-"); err != nil {
		return err
	}
	own := []string{"--bind", "127.0.0.1", "--port", strconv.Itoa(r.ports.First), "--save", "", "--dir", r.dir}
	if r.Process, err = Spawn("redis-server", nil, append(own, args...)...); err != nil {
		return err
	}
	return r.WaitOutput("Ready to accept connections")
}

// Close kills the server and removes its data.
func (r *Redis) Close() error {
	if r.Running() {
		r.Kill()
	}
	r.ports.Release()
	return os.RemoveAll(r.dir)
}
