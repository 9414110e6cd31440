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
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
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
	CurrentTLS                func() *tls.Config
	CurrentPassword           func() string
	CurrentToken              func(context.Context) (string, error)
	Extensions                map[string]string
	CurrentAWSKeys            func(context.Context) (id, secret, sessionToken string, err error)
	LoginSettings             string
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
	groups     *coordinators
	links      *links
	fetcher    *fetcher
	consumers  atomic.Int64 // that are running
	subscribed atomic.Int64 // ever
	state      *replica
	entries    *groupEntries
	lanes      *lanes
	life       context.Context // of the background work, and of every client
	end        context.CancelFunc
	background sync.WaitGroup
}

// Open connects, and creates the topic of the state unless it exists.
func Open(ctx context.Context, options Options) (_ *Cluster, err error) {
	c := &Cluster{options: options, Fault: notify.NewFault(), process: rand.Text()[:10]}
	c.life, c.end = context.WithCancel(context.WithoutCancel(ctx))
	c.groups = &coordinators{options: options, life: c.life}
	c.links = &links{options: options, life: c.life, clients: map[link]*kgo.Client{}}
	c.lanes = &lanes{cluster: c, known: map[Lane]*laneView{}, local: map[Lane][]*Consumer{}, bell: notify.NewBell()}
	defer func() {
		if err != nil {
			c.Crash()
			err = fmt.Errorf("the Kafka cluster at %s: %w", options.Brokers[0], err)
		}
	}()
	if c.client, err = c.options.connect(c.life); err != nil {
		return nil, err
	}
	c.admin = kadm.NewClient(c.client)
	c.background.Go(func() { <-c.life.Done(); c.client.Close(); c.groups.close(); c.links.close() })
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// Unlike other requests, a ping fails at once and with the cause.
	if err := c.client.Ping(ctx); err != nil {
		return nil, err
	}
	topic, created, err := c.ensureTopic(ctx, c.stateTopic(), 1, stateSettings...)
	var warnings []string
	if err == nil && !created {
		warnings, err = c.inspectStateTopic(ctx)
	}
	if err != nil {
		return nil, err
	}
	for _, warning := range warnings {
		options.Logger.Warn(warning)
	}
	metadata, err := c.admin.BrokerMetadata(ctx)
	if err != nil {
		return nil, err
	}
	c.id, c.stateID = metadata.Cluster+"/"+options.Name, topic.ID
	if err := c.startReplica(); err != nil {
		return nil, err
	}
	c.entries = &groupEntries{state: c.state}
	if c.Appender, err = c.newAppender(c.life, c.Fault, &c.background, false); err != nil {
		return nil, err
	}
	c.fetcher = &fetcher{
		links: c.links, metadata: c.client, fault: c.Fault, logger: options.Logger, background: &c.background,
		unlocated: notify.NewBell(), polling: map[link]bool{},
	}
	c.background.Go(func() { c.fetcher.run(c.life) })
	c.background.Go(func() { c.lanes.poll(c.life) })
	return c, nil
}

// ID is the same by whichever address the cluster is reached.
func (c *Cluster) ID() string { return c.id }

// A name has no dot, so neither a dot nor a suffix without one can make two pipelines' names equal.
func (c *Cluster) inKafka(name string) string { return c.options.Name + "." + name }
func (c *Cluster) stateTopic() string         { return c.options.Name + "-state" }

// Close ends the consumers, which store their progress first.
func (c *Cluster) Close() {
	ctx, cancel := context.WithTimeout(c.life, 2*time.Second)
	defer cancel()
	var closing sync.WaitGroup
	for _, consumer := range c.lanes.localConsumers() {
		closing.Go(func() { _ = consumer.Close(ctx) }) // progress that is not stored is only delivered twice
	}
	closing.Wait()
	c.Crash()
}

// Crash stops everything without a word to Kafka, as the death of the process would.
func (c *Cluster) Crash() {
	_ = c.Fault.Set(store.ErrClosed)
	c.end()
	for _, consumer := range c.lanes.localConsumers() {
		<-consumer.ended
	}
	c.background.Wait()
}

// These errors are described where package queue exports them.
var (
	ErrRefused = errors.New("refused by Kafka")
	ErrLogin   = fmt.Errorf("%w", ErrRefused)
)

// IsRefusal reports whether Kafka has said no, so that trying again cannot help.
func IsRefusal(err error) bool {
	for _, refusal := range []error{
		kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState,
		kerr.InvalidTopicException, kerr.PolicyViolation, kerr.InvalidConfig, kerr.InvalidSessionTimeout, kerr.InvalidTransactionTimeout,
		kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.TopicDeletionDisabled,
	} {
		if errors.Is(err, refusal) {
			return true
		}
	}
	return IsLoginRefusal(err) || IsDenial(err)
}

// IsLoginRefusal reports whether Kafka or an identity provider has refused the login, or Kafka's certificate is not trusted.
func IsLoginRefusal(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted || errors.Is(err, kerr.SaslAuthenticationFailed) || errors.Is(err, ErrLogin)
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
