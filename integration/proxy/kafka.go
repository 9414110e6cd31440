package proxy

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// HostedKafka stands before one real broker, and adds what a hosted service does: TLS, a SASL login that expires, and a
// policy for new topics. It closes a connection that sends any other request without a valid login, as Kafka does.
type HostedKafka struct {
	Upstream  string
	TLS       *tls.Config
	Mechanism string
	// Login judges a client's first SASL message. It gives the reply, and how long the session lasts.
	Login func(message []byte) (reply []byte, lifetime time.Duration, err error)
	// Policy gives the reason for which a new topic may not have a setting, or "".
	Policy func(name, value string) string
	// HideConfigs denies the right to describe a topic's settings.
	HideConfigs bool
}

// Listen serves until the test ends, and returns its address.
func (k HostedKafka) Listen(t testing.TB) string {
	t.Helper()
	return serve(t, "tcp", "127.0.0.1:0", func(client net.Conn) {
		broker, err := net.Dial("tcp", k.Upstream)
		if err != nil {
			return
		}
		defer broker.Close()
		defer context.AfterFunc(t.Context(), func() { _ = broker.Close() })()
		session := &kafkaSession{HostedKafka: k, client: tls.Server(client, k.TLS), broker: broker}
		for err == nil {
			err = session.exchange()
		}
	})
}

type kafkaSession struct {
	HostedKafka
	client, broker net.Conn
	validUntil     time.Time
}

// exchange serves one request. Kafka too reads a connection's next request only after it has answered.
func (s *kafkaSession) exchange() error {
	frame, err := readFrame(s.client)
	if err != nil {
		return err
	}
	request := kmsg.RequestForKey(int16(binary.BigEndian.Uint16(frame[4:])))
	request.SetVersion(int16(binary.BigEndian.Uint16(frame[6:])))
	var taggedFields []byte // of a header
	if request.IsFlexible() {
		taggedFields = []byte{0}
	}
	clientID := max(0, int(int16(binary.BigEndian.Uint16(frame[12:]))))
	if err := request.ReadFrom(frame[14+clientID+len(taggedFields):]); err != nil {
		return err
	}
	response, err := s.answer(request)
	if err != nil {
		return err
	}
	if response == nil {
		return s.forward(frame, kmsg.Key(request.Key()))
	}
	response.SetVersion(request.GetVersion())
	body := response.AppendTo(append(bytes.Clone(frame[8:12]), taggedFields...))
	_, err = s.client.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...))
	return err
}

// answer gives nil for a request that is the broker's to answer.
func (s *kafkaSession) answer(request kmsg.Request) (kmsg.Response, error) {
	switch request := request.(type) {
	case *kmsg.ApiVersionsRequest:
		return nil, nil
	case *kmsg.SASLHandshakeRequest:
		response := &kmsg.SASLHandshakeResponse{SupportedMechanisms: []string{s.Mechanism}}
		if request.Mechanism != s.Mechanism {
			response.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		}
		return response, nil
	case *kmsg.SASLAuthenticateRequest:
		reply, lifetime, err := s.Login(request.SASLAuthBytes)
		response := &kmsg.SASLAuthenticateResponse{SASLAuthBytes: reply, SessionLifetimeMillis: lifetime.Milliseconds()}
		if err != nil {
			response.ErrorCode, response.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new(err.Error())
		}
		s.validUntil = time.Now().Add(lifetime)
		return response, nil
	}
	if time.Now().After(s.validUntil) {
		return nil, errors.New("not signed in")
	}
	if asked, ok := request.(*kmsg.DescribeConfigsRequest); ok && s.HideConfigs {
		denial := kmsg.DescribeConfigsResponseResource{ResourceName: asked.Resources[0].ResourceName, ErrorCode: kerr.TopicAuthorizationFailed.Code}
		return &kmsg.DescribeConfigsResponse{Resources: []kmsg.DescribeConfigsResponseResource{denial}}, nil
	}
	if creation, ok := request.(*kmsg.CreateTopicsRequest); ok {
		return s.applyPolicy(creation.Topics[0]), nil
	}
	return nil, nil
}

func (s *kafkaSession) applyPolicy(topic kmsg.CreateTopicsRequestTopic) kmsg.Response {
	for _, setting := range topic.Configs {
		if reason := s.Policy(setting.Name, *setting.Value); reason != "" {
			refusal := kmsg.CreateTopicsResponseTopic{Topic: topic.Topic, ErrorCode: kerr.PolicyViolation.Code, ErrorMessage: &reason}
			return &kmsg.CreateTopicsResponse{Topics: []kmsg.CreateTopicsResponseTopic{refusal}}
		}
	}
	return nil
}

// forward puts its own address in place of the broker's, so that clients do not go round it.
func (s *kafkaSession) forward(request []byte, key kmsg.Key) error {
	if _, err := s.broker.Write(request); err != nil {
		return err
	}
	response, err := readFrame(s.broker)
	if err != nil {
		return err
	}
	if key == kmsg.Metadata || key == kmsg.FindCoordinator {
		response = bytes.ReplaceAll(response, hostAndPort(s.Upstream), hostAndPort(s.client.LocalAddr().String()))
	}
	_, err = s.client.Write(response)
	return err
}

// hostAndPort writes an address as Kafka's responses do.
func hostAndPort(address string) []byte {
	host, port, _ := net.SplitHostPort(address)
	number, _ := strconv.Atoi(port)
	return binary.BigEndian.AppendUint32([]byte(host), uint32(number))
}

// readFrame gives a request or a response, with the length before it.
func readFrame(conn net.Conn) ([]byte, error) {
	var length [4]byte
	if _, err := io.ReadFull(conn, length[:]); err != nil {
		return nil, err
	}
	frame := append(length[:], make([]byte, binary.BigEndian.Uint32(length[:]))...)
	_, err := io.ReadFull(conn, frame[4:])
	return frame, err
}
