package wire

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"
)

const (
	maxPayload   = 1<<24 - 1 // a longer message goes on in the next packet
	headerBytes  = 4
	bufferBytes  = 256 << 10
	maxRowPacket = 1<<30 + 1<<20 // the server's own limit, and room for framing
)

// packets reads the protocol's frames into one buffer and lends them out, where go-mysql would copy each.
type packets struct {
	socket     net.Conn
	timeout    time.Duration // the longest silence
	excused    func() bool   // if set, it is asked after each such silence whether to wait for another
	buffer     []byte
	start, end int
}

func (p *packets) read(into []byte) (int, error) {
	n, err := p.readWithin(into, p.timeout)
	for n == 0 && p.excused != nil && errors.Is(err, os.ErrDeadlineExceeded) {
		if !p.excused() {
			n, err = p.readWithin(into, time.Second) // the server may have ended its silence while it was asked
			break
		}
		n, err = p.readWithin(into, p.timeout)
	}
	switch {
	case n > 0:
		return n, nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return 0, fmt.Errorf("MySQL has sent nothing for %s", p.timeout)
	case errors.Is(err, io.EOF):
		return 0, errors.New("MySQL closed the connection")
	}
	return 0, err
}

func (p *packets) readWithin(into []byte, limit time.Duration) (int, error) {
	if err := p.socket.SetReadDeadline(time.Now().Add(limit)); err != nil {
		return 0, err
	}
	return p.socket.Read(into)
}

// fill waits until count bytes, which must fit, are buffered.
func (p *packets) fill(count int) error {
	if p.end-p.start >= count {
		return nil
	}
	p.end = copy(p.buffer, p.buffer[p.start:p.end])
	p.start = 0
	for p.end < count {
		n, err := p.read(p.buffer[p.end:])
		if err != nil {
			return err
		}
		p.end += n
	}
	return nil
}

func (p *packets) nextLength() int {
	header := p.buffer[p.start:]
	return int(header[0]) | int(header[1])<<8 | int(header[2])<<16
}

// ready reports whether a whole packet can be had without waiting.
func (p *packets) ready() bool {
	return p.end-p.start >= headerBytes && p.end-p.start >= headerBytes+p.nextLength()
}

// next gives the next message, valid until the following call; or, if it is larger than the buffer, a reader of it.
func (p *packets) next() ([]byte, io.Reader, error) {
	if err := p.fill(headerBytes); err != nil {
		return nil, nil, err
	}
	length := p.nextLength()
	p.start += headerBytes
	if length > len(p.buffer) {
		return nil, &longMessage{p, length, length == maxPayload}, nil
	}
	if err := p.fill(length); err != nil {
		return nil, nil, err
	}
	p.start += length
	return p.buffer[p.start-length : p.start : p.start], nil, nil
}

// whole is next for a message that is needed in memory at any size.
func (p *packets) whole() ([]byte, error) {
	message, long, err := p.next()
	if long != nil {
		message, err = io.ReadAll(io.LimitReader(long, maxRowPacket))
	}
	if err == nil && len(message) == 0 {
		err = errors.New("MySQL sent an empty packet")
	}
	return message, err
}

func (p *packets) send(message []byte) error {
	if len(message) >= maxPayload {
		return fmt.Errorf("a statement of %d bytes is over the limit of 16 MiB", len(message))
	}
	if err := p.socket.SetWriteDeadline(time.Now().Add(p.timeout)); err != nil {
		return err
	}
	frame := make([]byte, headerBytes, headerBytes+len(message))
	frame[0], frame[1], frame[2] = byte(len(message)), byte(len(message)>>8), byte(len(message)>>16)
	_, err := p.socket.Write(append(frame, message...))
	return err
}

// A longMessage reads across the packets of one message.
type longMessage struct {
	from      *packets
	left      int
	continues bool
}

func (m *longMessage) Read(into []byte) (int, error) {
	p := m.from
	for m.left == 0 {
		if !m.continues {
			return 0, io.EOF
		}
		if err := p.fill(headerBytes); err != nil {
			return 0, err
		}
		m.left = p.nextLength()
		m.continues = m.left == maxPayload
		p.start += headerBytes
	}
	if err := p.fill(1); err != nil {
		return 0, err
	}
	n := copy(into, p.buffer[p.start:min(p.end, p.start+m.left)])
	p.start += n
	m.left -= n
	return n, nil
}
