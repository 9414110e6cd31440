// Package pipe makes connections in memory. Unlike those of net.Pipe they are buffered, as TCP is, so a writer need
// not wait for its reader. They block only on a sync.Cond, which lets the clock of testing/synctest advance.
package pipe

import (
	"bytes"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

// capacityBytes is how much may be unread before the next Write waits.
const capacityBytes = 256 << 10

// New returns the two ends of a connection.
func New() (net.Conn, net.Conn) {
	there, back := newStream(), newStream()
	return &end{in: back, out: there}, &end{in: there, out: back}
}

// A stream is one direction of a connection.
type stream struct {
	mu             sync.Mutex
	changed        sync.Cond
	unread         bytes.Buffer
	reader, writer side
}

// A side is the state of a stream's reader or writer.
type side struct {
	closed   bool
	deadline time.Time
	timer    *time.Timer // made by the first wait that has a deadline
}

func newStream() *stream {
	s := new(stream)
	s.changed.L = &s.mu
	return s
}

// wait is called with the lock held, and returns after any change or at the side's deadline.
func (s *stream) wait(waiter *side) {
	if !waiter.deadline.IsZero() {
		if waiter.timer == nil {
			waiter.timer = time.AfterFunc(time.Until(waiter.deadline), func() { s.update(func() {}) })
		} else {
			waiter.timer.Reset(time.Until(waiter.deadline))
		}
		defer waiter.timer.Stop()
	}
	s.changed.Wait()
}

// update makes a change, and wakes whoever waits.
func (s *stream) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.changed.Broadcast()
}

func (s *side) err() error {
	switch {
	case s.closed:
		return net.ErrClosed
	case !s.deadline.IsZero() && time.Until(s.deadline) <= 0:
		return os.ErrDeadlineExceeded
	}
	return nil
}

// An end serves one reader and one writer at a time. Any goroutine may close it or set its deadlines.
type end struct{ in, out *stream }

func (e *end) Read(into []byte) (int, error) {
	s := e.in
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		switch err := s.reader.err(); {
		case err != nil:
			return 0, err
		case s.unread.Len() > 0:
			s.changed.Broadcast()
			return s.unread.Read(into)
		case s.writer.closed:
			return 0, io.EOF
		}
		s.wait(&s.reader)
	}
}

func (e *end) Write(data []byte) (int, error) {
	s := e.out
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		switch err := s.writer.err(); {
		case err != nil:
			return 0, err
		case s.reader.closed:
			return 0, io.ErrClosedPipe
		case s.unread.Len() < capacityBytes:
			s.changed.Broadcast()
			return s.unread.Write(data)
		}
		s.wait(&s.writer)
	}
}

func (e *end) Close() error {
	e.in.update(func() { e.in.reader.closed = true })
	e.out.update(func() { e.out.writer.closed = true })
	return nil
}

func (e *end) SetDeadline(deadline time.Time) error {
	_ = e.SetReadDeadline(deadline) // which never fails
	return e.SetWriteDeadline(deadline)
}

func (e *end) SetReadDeadline(deadline time.Time) error {
	e.in.update(func() { e.in.reader.deadline = deadline })
	return nil
}

func (e *end) SetWriteDeadline(deadline time.Time) error {
	e.out.update(func() { e.out.writer.deadline = deadline })
	return nil
}

var address = &net.UnixAddr{Net: "memory", Name: "pipe"}

func (*end) LocalAddr() net.Addr { return address }

func (*end) RemoteAddr() net.Addr { return address }
