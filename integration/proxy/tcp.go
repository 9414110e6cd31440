// Package proxy stands between Tailrace and a real server, to inject faults and to watch what passes.
package proxy

import (
	"net"
	"sync"
	"testing"
)

// TCP forwards connections to MySQL.
type TCP struct {
	Addr string

	mu        sync.Mutex
	changed   *sync.Cond // a link was silenced, resumed or closed
	upstreams []string   // new connections go to each in turn
	turn      int
	holdDump  bool // silence the next link that asks for the binlog
	links     map[*link]struct{}
	down      bool
	frozen    bool
	cutAfter  int  // bytes; 0 when not armed
	stayDown  bool // after that cut
	faults    int
	peak      int
	dumps     int
}

// A link is one forwarded connection.
type link struct {
	client, server net.Conn
	received       int // from the server, since CutAfter
	silent, closed bool
	dump           bool // the client has asked to follow the binlog
}

// NewTCP starts a proxy that lasts as long as the test.
func NewTCP(t testing.TB, upstream string) *TCP {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &TCP{Addr: listener.Addr().String(), upstreams: []string{upstream}, links: map[*link]struct{}{}}
	p.changed = sync.NewCond(&p.mu)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if l := p.connect(client); l != nil {
				running.Go(func() { p.pump(l, l.client, l.server) })
				running.Go(func() { p.pump(l, l.server, l.client) })
			}
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		p.Down()
		running.Wait()
	})
	return p
}

func (p *TCP) connect(client net.Conn) *link {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.turn++
	if p.down {
		p.faults++
	} else if server, err := net.Dial("tcp", p.upstreams[p.turn%len(p.upstreams)]); err == nil {
		l := &link{client: client, server: server, silent: p.frozen}
		p.links[l] = struct{}{}
		p.peak = max(p.peak, len(p.links))
		return l
	}
	_ = client.Close()
	return nil
}

func (p *TCP) pump(l *link, from, to net.Conn) {
	buffer := make([]byte, 64<<10)
	for {
		read, readErr := from.Read(buffer)
		if from == l.client && followsBinlog(buffer[:read]) {
			p.noteDump(l)
		}
		allowed := p.admit(l, read, from == l.server)
		if _, err := to.Write(buffer[:allowed]); err != nil || readErr != nil || allowed < read {
			p.mu.Lock()
			p.close(l)
			p.mu.Unlock()
			return
		}
	}
}

// followsBinlog recognizes the command COM_BINLOG_DUMP without the flag that ends it at the head.
func followsBinlog(packet []byte) bool {
	const sequence, command, flags, binlogDump = 3, 4, 9, 0x12
	return len(packet) > flags && packet[sequence] == 0 && packet[command] == binlogDump && packet[flags] == 0
}

func (p *TCP) noteDump(l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l.dump, l.silent, p.holdDump = true, l.silent || p.holdDump, false
	p.dumps++
}

// admit blocks while the link is silent, and says how many of the bytes may pass.
func (p *TCP) admit(l *link, size int, fromServer bool) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l.silent && !l.closed {
		p.changed.Wait()
	}
	if p.cutAfter == 0 || !fromServer {
		return size
	}
	l.received += size
	excess := l.received - p.cutAfter
	if excess <= 0 {
		return size
	}
	p.cutAfter, p.down = 0, p.stayDown
	p.faults++
	return max(0, size-excess) // the link may have received bytes under an earlier, larger limit
}

func (p *TCP) close(l *link) {
	l.closed = true
	_ = l.client.Close()
	_ = l.server.Close()
	delete(p.links, l)
	p.changed.Broadcast()
}

// change applies an action to each open connection, after set has run under the same lock.
func (p *TCP) change(set func(), each func(*link)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	set()
	for l := range p.links {
		each(l)
	}
}

func (p *TCP) countLinksAsFaults() { p.faults += len(p.links) }

// Cut closes every open connection. New ones work.
func (p *TCP) Cut() { p.change(p.countLinksAsFaults, p.close) }

// CutAfter closes, once, the first connection on which the server sends more than that many bytes from now.
func (p *TCP) CutAfter(bytes int) { p.arm(bytes, false) }

// DownAfter is CutAfter, and then turns new connections away until Up.
func (p *TCP) DownAfter(bytes int) { p.arm(bytes, true) }

func (p *TCP) arm(bytes int, stayDown bool) {
	p.change(func() { p.cutAfter, p.stayDown = bytes, stayDown }, func(l *link) { l.received = 0 })
}

// Silence stops forwarding on every open connection without closing it, as a lost route does. New ones work.
func (p *TCP) Silence() { p.change(p.countLinksAsFaults, func(l *link) { l.silent = true }) }

// Freeze is Silence for new connections too, as when the server's process has been suspended.
func (p *TCP) Freeze() { p.change(func() { p.frozen = true }, func(l *link) { l.silent = true }) }

// Down closes every connection, open or new, until Up.
func (p *TCP) Down() { p.change(func() { p.down = true }, p.close) }

// Up ends Down, Silence and Freeze.
func (p *TCP) Up() {
	p.change(func() { p.down, p.frozen = false, false }, func(l *link) { l.silent = false })
	p.changed.Broadcast()
}

// Retarget puts another server behind the address, and closes the connections to the old one.
func (p *TCP) Retarget(upstream string) {
	p.change(func() { p.upstreams = []string{upstream} }, p.close)
}

// Balance sends new connections to these servers in turn, and leaves the open ones as they are.
func (p *TCP) Balance(upstreams ...string) {
	p.change(func() { p.upstreams = upstreams }, func(*link) {})
}

// SilenceDumps is Silence for only the connections that follow the binlog.
func (p *TCP) SilenceDumps() { p.change(func() {}, func(l *link) { l.silent = l.silent || l.dump }) }

// HoldNextDump keeps the next request for the binlog from the server until Up. The server's thread is alive meanwhile,
// and sends nothing.
func (p *TCP) HoldNextDump() { p.change(func() { p.holdDump = true }, func(*link) {}) }

// Dumps counts the requests to follow the binlog.
func (p *TCP) Dumps() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.dumps
}

// Faults counts the connections that were cut, silenced or turned away.
func (p *TCP) Faults() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.faults
}

// PeakConnections is the largest number of connections that were open at once.
func (p *TCP) PeakConnections() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.peak
}
