// Package kafka keeps a queue's topics, groups and keyed state in Apache Kafka.
//
// Any number of processes open a Cluster, which reads the state and consumes. One of them at a time holds a LeaderSession, whose
// appends are transactions.
package kafka

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"go.uber.org/zap"

	"tailrace/queue/internal/notify"
	"tailrace/queue/internal/record"
	"tailrace/queue/internal/store"
)

const (
	// requestTimeout bounds one exchange with the cluster, retries included. It outlasts the election of a partition's leader.
	requestTimeout = 30 * time.Second
	// session is how long a silent source stays the active one, and a silent consumer keeps its partitions. Kafka
	// grants no less than 6 seconds by default.
	session        = 8 * time.Second
	heartbeatEvery = 500 * time.Millisecond
)

// Options are described where package queue exports them.
type Options struct {
	Brokers                   []string
	TLS                       *tls.Config
	Mechanism, User, Password string
	Name                      string
	Queues                    int
	Retention                 time.Duration
	Seat                      string
	Logger                    *zap.Logger
}

// A Cluster is one pipeline's part of a Kafka cluster.
type Cluster struct {
	// Fault is set when the cluster is closed, or must be opened again.
	Fault *notify.Fault
	// Appender stores changes of state without a transaction, so that a process that dies leaves none open.
	Appender *Appender

	options    Options
	id         string
	stateID    kadm.TopicID
	process    string // tells this process's members from those of the last one with its instance id
	client     *kgo.Client
	admin      *kadm.Client
	groups     coordinators
	state      *replica
	lanes      lanes
	life       context.Context // of the background work, and of every client
	end        context.CancelFunc
	background sync.WaitGroup
}

// Open connects, and creates the topic of the state unless it exists.
func Open(ctx context.Context, options Options) (_ *Cluster, err error) {
	c := &Cluster{options: options, Fault: notify.NewFault(), process: rand.Text()[:10]}
	c.life, c.end = context.WithCancel(context.WithoutCancel(ctx))
	defer func() {
		if err != nil {
			c.Crash()
			err = fmt.Errorf("the Kafka cluster at %s: %w", options.Brokers[0], err)
		}
	}()
	if c.client, err = c.connect(c.life); err != nil {
		return nil, err
	}
	c.admin = kadm.NewClient(c.client)
	c.background.Go(func() { <-c.life.Done(); c.client.Close(); c.groups.close() })
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// Unlike other requests, a ping fails at once and with the cause.
	if err := c.client.Ping(ctx); err != nil {
		return nil, err
	}
	topic, _, err := c.ensureTopic(ctx, c.stateTopic(), 1, map[string]string{
		"cleanup.policy": "compact", "segment.bytes": "8388608", "min.cleanable.dirty.ratio": "0.1",
	})
	if err != nil {
		return nil, err
	}
	metadata, err := c.admin.BrokerMetadata(ctx)
	if err != nil {
		return nil, err
	}
	c.id, c.stateID = metadata.Cluster+"/"+options.Name, topic.ID
	if err := c.startReplica(); err != nil {
		return nil, err
	}
	if c.Appender, err = c.newAppender(c.life, c.Fault, &c.background, false); err != nil {
		return nil, err
	}
	c.lanes.known, c.lanes.local, c.lanes.bell = map[Lane]*laneView{}, map[Lane][]*Consumer{}, notify.NewBell()
	c.background.Go(c.pollLanes)
	return c, nil
}

// Ping connects and signs in, and changes nothing.
func Ping(ctx context.Context, options Options) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	client, err := (&Cluster{options: options}).connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	return client.Ping(ctx)
}

// ID is the same by whichever address the cluster is reached.
func (c *Cluster) ID() string { return c.id }

func (c *Cluster) connect(life context.Context, more ...kgo.Opt) (*kgo.Client, error) {
	o := c.options
	options := []kgo.Opt{
		kgo.WithContext(life), kgo.SeedBrokers(o.Brokers...), kgo.ClientID("tailrace"), kgo.DisableClientMetrics(),
		kgo.DialTimeout(3 * time.Second), kgo.RequestTimeoutOverhead(3 * time.Second), kgo.MetadataMinAge(100 * time.Millisecond),
		kgo.RetryBackoffFn(func(tries int) time.Duration { return min(10*time.Millisecond<<min(tries, 7), time.Second) }),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(time.Second), kgo.FetchMaxBytes(2 << 20),
	}
	if o.Logger != nil && o.Logger.Core().Enabled(zap.DebugLevel) {
		options = append(options, kgo.WithLogger(clientLog{o.Logger.Sugar()}))
	}
	if o.TLS != nil {
		options = append(options, kgo.DialTLSConfig(o.TLS))
	}
	switch login := (scram.Auth{User: o.User, Pass: o.Password}); o.Mechanism {
	case "plain":
		options = append(options, kgo.SASL(plain.Auth{User: o.User, Pass: o.Password}.AsMechanism()))
	case "scram-sha-256":
		options = append(options, kgo.SASL(login.AsSha256Mechanism()))
	case "scram-sha-512":
		options = append(options, kgo.SASL(login.AsSha512Mechanism()))
	}
	return kgo.NewClient(append(options, more...)...)
}

// clientLog shows what the client rides out by itself, at the level debug.
type clientLog struct{ *zap.SugaredLogger }

func (clientLog) Level() kgo.LogLevel { return kgo.LogLevelInfo }

func (l clientLog) Log(_ kgo.LogLevel, message string, fields ...any) {
	if !strings.Contains(message, " transaction") && message != "flushing" { // a line for each batch would drown the rest
		l.Debugw("Kafka's client: "+message, fields...)
	}
}

// A name has no dot, so neither a dot nor a suffix without one can make two pipelines' names equal.
func (c *Cluster) inKafka(name string) string { return c.options.Name + "." + name }
func (c *Cluster) stateTopic() string         { return c.options.Name + "-state" }

// Close ends the consumers, which store their progress first.
func (c *Cluster) Close() {
	ctx, cancel := context.WithTimeout(c.life, 2*time.Second)
	defer cancel()
	var closing sync.WaitGroup
	for _, consumer := range c.localConsumers() {
		closing.Go(func() { _ = consumer.Close(ctx) }) // progress that is not stored is only delivered twice
	}
	closing.Wait()
	c.Crash()
}

// Crash stops everything without a word to Kafka, as the death of the process would.
func (c *Cluster) Crash() {
	_ = c.Fault.Set(store.ErrClosed)
	c.end()
	for _, consumer := range c.localConsumers() {
		<-consumer.ended
	}
	c.background.Wait()
}

func (c *Cluster) localConsumers() (consumers []*Consumer) {
	c.lanes.mu.Lock()
	defer c.lanes.mu.Unlock()
	for _, some := range c.lanes.local {
		consumers = append(consumers, some...)
	}
	return consumers
}

// IsRefusal reports whether Kafka has said no, so that trying again cannot help.
func IsRefusal(err error) bool {
	for _, refusal := range []error{
		kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState,
		kerr.InvalidTopicException, kerr.PolicyViolation, kerr.InvalidSessionTimeout, kerr.InvalidTransactionTimeout,
		kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.TopicDeletionDisabled,
	} {
		if errors.Is(err, refusal) {
			return true
		}
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted || IsDenial(err)
}

// DenialFix says what an operator does about an error for which IsDenial holds.
const DenialFix = "let the user use the topics, groups and transactional ids whose names start with queue.name"

// IsDenial reports whether the cluster's ACLs forbid a request.
func IsDenial(err error) bool {
	return errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, kerr.GroupAuthorizationFailed) ||
		errors.Is(err, kerr.ClusterAuthorizationFailed) || errors.Is(err, kerr.TransactionalIDAuthorizationFailed)
}

func sleep(ctx context.Context, span time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(span):
		return nil
	}
}

// retry repeats a step until it succeeds, is refused, or requestTimeout has passed.
func retry(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		err := step(ctx)
		if err == nil || IsRefusal(err) || errors.Is(err, record.ErrNewerFormat) {
			return err
		}
		if stopped := sleep(ctx, pause); errors.Is(stopped, context.Canceled) {
			return stopped
		} else if stopped != nil {
			return err
		}
	}
}
