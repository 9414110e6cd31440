package sim

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"

	"tailrace/internal/config"
	"tailrace/internal/disk/simdisk"
	"tailrace/internal/pipeline"
)

// A machine has a disk, and runs one Tailrace process at a time. Only call is safe for concurrent use.
type machine struct {
	scenario scenario
	network  *network
	events   *timeline

	disk    *simdisk.Disk
	disks   []*simdisk.Disk // every one so far, to be freed
	current atomic.Pointer[process]
	running sync.WaitGroup
}

// A process is one run of pipeline.Run.
type process struct {
	link   *link
	routes atomic.Pointer[http.Handler] // nil while it does not listen
	// terminate is SIGTERM. The goroutines of a killed process unwind too, but they reach no server and no live disk.
	terminate context.CancelFunc
	alive     context.Context
	kill      context.CancelFunc
	exited    chan struct{}
}

func newMachine(s scenario, network *network, events *timeline) *machine {
	m := &machine{scenario: s, network: network, events: events}
	m.disk = m.keep(simdisk.New(s.Seed))
	return m
}

// keep makes the machine responsible for a disk's memory.
func (m *machine) keep(disk *simdisk.Disk) *simdisk.Disk {
	m.disks = append(m.disks, disk)
	return disk
}

func (m *machine) start() {
	settings, err := config.Parse("tailrace.yaml", []byte(m.scenario.configuration()), func(string) (string, bool) { return "", false })
	if err != nil {
		m.events.fail(err)
		return
	}
	p := &process{link: &link{network: m.network}, exited: make(chan struct{})}
	p.alive, p.kill = context.WithCancel(context.Background())
	ctx, terminate := context.WithCancel(p.alive)
	p.terminate = terminate
	settings.Source.Dialer, settings.Target.Transport = p.link, p.link
	options := pipeline.Options{
		Config: settings, Role: pipeline.All, Logger: m.events.logger(func() bool { return p.alive.Err() == nil }),
		Sandbox: &pipeline.Sandbox{Disk: m.disk, Serve: p.serve},
	}
	m.events.note("start", "")
	m.current.Store(p)
	m.running.Go(func() {
		defer close(p.exited)
		err := pipeline.Run(ctx, options)
		if p.alive.Err() == nil && ctx.Err() == nil { // a kill ends alive a moment before ctx
			m.events.fail(errors.Join(errors.New("the process has exited by itself"), err))
		}
	})
}

func (p *process) serve(ctx context.Context, routes http.Handler) error {
	p.routes.Store(&routes)
	defer p.routes.Store(nil)
	select {
	case <-ctx.Done():
		return nil
	case <-p.alive.Done():
		return errSevered
	}
}

// crash ends the process at once. leftOver gives what remains of the disk.
func (m *machine) crash(leftOver func(*simdisk.Disk) *simdisk.Disk) {
	left := m.snapshot(leftOver)
	if p := m.current.Swap(nil); p != nil {
		p.link.sever()
		p.kill()
	}
	m.disk = left
}

// snapshot copies the disk between two steps of the process.
func (m *machine) snapshot(leftOver func(*simdisk.Disk) *simdisk.Disk) *simdisk.Disk {
	synctest.Wait()
	return m.keep(leftOver(m.disk))
}

// stop sends SIGTERM, and waits for the process to exit.
func (m *machine) stop() {
	const dockerGrants = 10 * time.Second
	p := m.current.Load()
	if p == nil {
		return
	}
	p.terminate()
	select {
	case <-p.exited:
	case <-time.After(dockerGrants):
		m.events.fail(fmt.Errorf("the process still runs %v after SIGTERM", dockerGrants))
	}
	m.crash((*simdisk.Disk).Kill)
}

// shutDown ends the run. It returns once the last request has arrived and the last goroutine has ended.
func (m *machine) shutDown() {
	if p := m.current.Swap(nil); p != nil {
		p.link.sever()
		p.kill()
	}
	m.running.Wait()
	time.Sleep(2 * longestDelay)
	for _, disk := range m.disks {
		disk.Free()
	}
}

// call sends a request to the process's API, and returns the body of a successful reply.
func (m *machine) call(ctx context.Context, method, target, body string) ([]byte, error) {
	p := m.current.Load()
	if p == nil {
		return nil, errNotRunning
	}
	routes := p.routes.Load()
	if routes == nil {
		return nil, errNotRunning
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.alive, cancel)()
	request, err := http.NewRequestWithContext(ctx, method, "http://localhost"+target, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	reply := httptest.NewRecorder()
	aborted := answer(*routes, reply, request)
	switch {
	case aborted || p.alive.Err() != nil:
		return nil, errNotRunning
	case reply.Code != http.StatusOK:
		return nil, fmt.Errorf("%s answered %d: %s", target, reply.Code, reply.Body)
	}
	return reply.Body.Bytes(), nil
}

// answer runs a handler as net/http does, where a panic with http.ErrAbortHandler only cuts the connection.
func answer(routes http.Handler, reply http.ResponseWriter, request *http.Request) (aborted bool) {
	defer func() {
		if value := recover(); value != nil {
			err, _ := value.(error)
			aborted = errors.Is(err, http.ErrAbortHandler)
			if !aborted {
				panic(value)
			}
		}
	}()
	routes.ServeHTTP(reply, request)
	return false
}
