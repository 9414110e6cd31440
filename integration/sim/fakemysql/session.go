package fakemysql

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"slices"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tailrace/integration/sim/fakemysql/internal/database"
)

// A session is one connection. Its own goroutine serves it, and any that holds the server's lock may end it.
type session struct {
	server  *Server
	id      uint32
	packets packets
	ended   chan struct{}
	timer   *time.Timer // for sleeping

	settings    settings
	transaction *readTransaction // nil outside one
	tablesRead  []string         // by the current statement
}

func newSession(server *Server, id uint32, conn net.Conn) *session {
	return &session{
		server: server, id: id, packets: packets{conn: conn, reader: bufio.NewReaderSize(conn, 1024)}, ended: make(chan struct{}),
		settings: settings{waitTimeout: 8 * time.Hour},
	}
}

// end closes the connection and frees its locks, unless that has been done. The caller holds the server's lock.
func (s *session) end() {
	at := slices.Index(s.server.sessions, s)
	if at < 0 {
		return
	}
	s.server.sessions = slices.Delete(s.server.sessions, at, at+1)
	maps.DeleteFunc(s.server.locks, func(_ string, holder *session) bool { return holder == s })
	close(s.ended)
	_ = s.packets.conn.Close()
}

func (s *session) serve() {
	defer s.server.serving.Done()
	err := s.signIn()
	for err == nil {
		err = s.serveCommand()
	}
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	s.end()
}

func (s *session) signIn() error {
	s.packets.addGreeting(s.id)
	if err := s.packets.flush(); err != nil {
		return err
	}
	if _, err := s.packets.read(); err != nil {
		return err
	}
	s.packets.addOK()
	return s.packets.flush()
}

// serveCommand returns an error when the connection is to end.
func (s *session) serveCommand() error {
	command, err := s.awaitCommand()
	if err != nil {
		return err
	}
	switch command[0] {
	case mysql.COM_QUIT:
		return io.EOF
	case mysql.COM_PING, mysql.COM_REGISTER_SLAVE:
		s.packets.addOK()
	case mysql.COM_QUERY:
		return s.serveQuery(string(command[1:]))
	case mysql.COM_BINLOG_DUMP, mysql.COM_BINLOG_DUMP_GTID:
		return errors.Join(serveDump(s, command), io.EOF) // MySQL takes no command after a dump
	default:
		s.server.mu.Lock()
		s.packets.addError(s.server.noteUnsupported(fmt.Sprint("command ", command[0]), database.Unsupported("this command")))
		s.server.mu.Unlock()
	}
	return s.packets.flush()
}

// awaitCommand gives up after wait_timeout, and tells the client why.
func (s *session) awaitCommand() ([]byte, error) {
	const errInactivity = 4031
	if err := s.packets.conn.SetReadDeadline(time.Now().Add(s.settings.waitTimeout)); err != nil {
		return nil, err
	}
	command, err := s.packets.read()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		s.packets.sequence = 0
		s.packets.addError(mysql.NewError(errInactivity, "The client was disconnected by the server because of inactivity."))
		err = errors.Join(err, s.packets.flush())
	}
	return command, err
}

func (s *session) serveQuery(sql string) error {
	if err := s.sleep(s.delay("", sql)); err != nil {
		return err
	}
	result, err := s.runPastObstacles(sql)
	switch {
	case err != nil:
		s.packets.addError(err)
	case result != nil:
		s.packets.addResult(result)
	default:
		s.packets.addOK()
	}
	if err := s.sleep(s.delay("reply: ", sql)); err != nil {
		return err
	}
	return s.packets.flush()
}

func (s *session) delay(prefix, sql string) time.Duration {
	if s.server.options.Delay == nil {
		return 0
	}
	return s.server.options.Delay(prefix + sql)
}

func (s *session) sleep(duration time.Duration) error {
	if duration <= 0 {
		return nil
	}
	_, err := s.await(nil, duration)
	return err
}

// await waits for a channel to be closed or for a timeout, which 0 turns off. It fails if the session ends first.
func (s *session) await(signal <-chan struct{}, timeout time.Duration) (timedOut bool, err error) {
	var expired <-chan time.Time
	if timeout > 0 {
		if s.timer == nil {
			s.timer = time.NewTimer(timeout)
		} else {
			s.timer.Reset(timeout)
		}
		defer s.timer.Stop()
		expired = s.timer.C
	}
	select {
	case <-signal:
		return false, nil
	case <-expired:
		return true, nil
	case <-s.ended:
		return false, net.ErrClosed
	}
}
