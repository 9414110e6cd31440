package queue

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"go.uber.org/zap"

	"tailrace/queue/internal/kafka"
	"tailrace/queue/internal/notify"
	"tailrace/queue/internal/record"
)

var (
	// ErrKafkaRefused means that Kafka has turned down the login or a request, or that its certificate is not trusted.
	ErrKafkaRefused = kafka.ErrRefused
	// ErrKafkaDenied is the kind of ErrKafkaRefused that the cluster's ACLs cause.
	ErrKafkaDenied = fmt.Errorf("%w's ACLs", ErrKafkaRefused)
	// ErrKafkaLogin is the kind of ErrKafkaRefused that another password or certificate would cure.
	ErrKafkaLogin = kafka.ErrLogin
	// ErrDeposed means that another source has been elected, and this one can append nothing more.
	ErrDeposed = kafka.ErrDeposed
)

// KafkaOptions say where a queue lies in Kafka. Brokers and Name are required.
type KafkaOptions struct {
	Brokers []string // host:port
	TLS     *tls.Config
	// Mechanism is that of SASL: "plain", "scram-sha-256", "scram-sha-512", "oauthbearer", "aws-msk-iam", or empty for none.
	Mechanism, User, Password string
	// CurrentTLS and CurrentPassword take the place of TLS and Password if they are set. Each new connection calls them.
	CurrentTLS      func() *tls.Config
	CurrentPassword func() string
	// CurrentToken and Extensions are for "oauthbearer", and CurrentAWSKeys is for "aws-msk-iam". Each new connection calls
	// the function, and again when the broker ends its session. Their errors are waited out unless they are ErrKafkaLogin.
	CurrentToken   func(context.Context) (string, error)
	Extensions     map[string]string
	CurrentAWSKeys func(context.Context) (id, secret, sessionToken string, err error)
	// LoginSettings tells the operator what to check when the login is refused, or the cluster is not trusted.
	LoginSettings string
	// Name starts the names of the topics, the groups and the transactional id. It has letters, digits, _ and -.
	Name string
	// Queues is the default for a new topic, 8 unless set, and Retention is what it is created with, 72 hours unless set.
	Queues    int
	Retention time.Duration
	// Seat is something that no two live processes share, such as a host and a port. A process that finds its seat
	// taken in a group removes that member, and so need not wait for the session of its killed predecessor to end.
	Seat   string
	Logger *zap.Logger
}

// A Kafka is a Queue in Apache Kafka. Any number of processes may consume and change the state; to append messages,
// one must Lead. Append returns once Kafka has the batch. Offsets also count the markers that end transactions.
type Kafka struct {
	cluster  *kafka.Cluster
	appender *kafka.Appender
	fault    *notify.Fault
	close    func()
}

var (
	_         Queue = (*Kafka)(nil)
	kafkaName       = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,48}$`)
)

// OpenKafka connects to a cluster.
func OpenKafka(ctx context.Context, options KafkaOptions) (*Kafka, error) {
	if err := cmp.Or(options.checkPlace(), options.checkLogin()); err != nil {
		return nil, err
	}
	if options.Seat != "" {
		options.Seat = fmt.Sprintf("%x", record.KeyHash([]byte(options.Seat)))
	}
	options.Queues, options.Retention = cmp.Or(options.Queues, 8), cmp.Or(options.Retention, 72*time.Hour)
	options.Logger = cmp.Or(options.Logger, zap.NewNop())
	cluster, err := kafka.Open(ctx, kafka.Options(options))
	if err != nil {
		return nil, markRefusal(kafka.Options(options).ExplainLogin(err))
	}
	return &Kafka{cluster, cluster.Appender, cluster.Fault, cluster.Close}, nil
}

// PingKafka connects and signs in, and changes nothing.
func PingKafka(ctx context.Context, options KafkaOptions) error {
	if err := options.checkLogin(); err != nil {
		return err
	}
	return markRefusal(kafka.Ping(ctx, kafka.Options(options)))
}

// CheckKafka is PingKafka that also tests whether the topic of the state keeps the state, or could be created. It warns of
// the topic's settings that are risky, each with its fix.
func CheckKafka(ctx context.Context, options KafkaOptions) (warnings []string, err error) {
	if err := cmp.Or(options.checkPlace(), options.checkLogin()); err != nil {
		return nil, err
	}
	warnings, err = kafka.Check(ctx, kafka.Options(options))
	return warnings, markRefusal(err)
}

func (o KafkaOptions) checkPlace() error {
	if len(o.Brokers) == 0 || !kafkaName.MatchString(o.Name) {
		return record.Invalid("a queue in Kafka needs brokers, and a name of 1 to 48 letters, digits, _ and -")
	}
	return nil
}

func (o KafkaOptions) checkLogin() error {
	if slices.Contains([]string{"", "plain", "scram-sha-256", "scram-sha-512"}, o.Mechanism) ||
		o.Mechanism == "oauthbearer" && o.CurrentToken != nil || o.Mechanism == "aws-msk-iam" && o.CurrentAWSKeys != nil {
		return nil
	}
	return record.Invalid("the SASL mechanism is plain, scram-sha-256, scram-sha-512, oauthbearer with CurrentToken, "+
		"or aws-msk-iam with CurrentAWSKeys, not %q", o.Mechanism)
}

func markRefusal(err error) error {
	if errors.Is(err, ErrKafkaRefused) { // the login has failed before Kafka was asked
		return err
	}
	if kafka.IsDenial(err) {
		return fmt.Errorf("%w: %w. To fix it: %s", ErrKafkaDenied, err, kafka.DenialFix)
	}
	if kafka.IsLoginRefusal(err) {
		return fmt.Errorf("%w: %w", ErrKafkaLogin, err)
	}
	if kafka.IsRefusal(err) {
		return fmt.Errorf("%w: %w", ErrKafkaRefused, err)
	}
	return err
}

// Lead waits until this process is the one source of the queue, and returns the Queue that it appends through. Earlier
// sources are fenced by then. The address is what Leader tells the others. Closing the result lets another take over,
// and leaves k and all consumers running.
func (k *Kafka) Lead(ctx context.Context, address string) (*Kafka, error) {
	session, err := k.cluster.Lead(ctx, address)
	if err != nil {
		return nil, markRefusal(k.cluster.ExplainLogin(err))
	}
	return &Kafka{k.cluster, session.Appender, session.Fault, session.Close}, nil
}

// Leader gives the address of the source that was elected last, if any, and whether that is this process.
func (k *Kafka) Leader() (address string, here bool) { return k.cluster.Leader() }

// Failed is closed when the queue can no longer be used. For the result of Lead that includes a failed transaction and
// the election of another source.
func (k *Kafka) Failed() <-chan struct{} { return k.fault.Done() }

// Err returns why the queue has failed, or nil.
func (k *Kafka) Err() error { return markRefusal(k.cluster.ExplainLogin(k.fault.Err())) }

// Close implements Queue.
func (k *Kafka) Close() error {
	k.close()
	return nil
}

// EnsureTopic implements Queue. A topic that exists in Kafka is taken as it is.
func (k *Kafka) EnsureTopic(ctx context.Context, topic string, queues int) error {
	return markRefusal(k.appender.EnsureTopic(ctx, topic, queues))
}

// DeleteTopic implements Queue.
func (k *Kafka) DeleteTopic(ctx context.Context, topic string) error {
	return k.appender.DeleteTopic(ctx, topic)
}

// EnsureGroup implements Queue, but no group holds Kafka's retention back. A Router tells when it has overtaken one.
func (k *Kafka) EnsureGroup(ctx context.Context, group, topic string) error {
	return k.appender.EnsureGroup(ctx, kafka.Lane{Group: group, Topic: topic})
}

// DeleteGroup implements Queue.
func (k *Kafka) DeleteGroup(ctx context.Context, group string) error {
	return k.appender.DeleteGroup(ctx, group)
}

// Append implements Queue. A key may have 64 KiB. Unless k is the result of Lead, a batch may have 768 KiB.
func (k *Kafka) Append(ctx context.Context, batch *Batch) error {
	return k.appender.Append(ctx, &batch.entries)
}

// Commit implements Queue. Append has done the work.
func (k *Kafka) Commit(context.Context) error { return k.Err() }

// State implements Queue. It shows this process's own appends, and those that came before any message that it was given.
func (k *Kafka) State(ctx context.Context, prefix string) (map[string][]byte, error) {
	return k.cluster.State(ctx, prefix)
}

// WatchState implements Queue.
func (k *Kafka) WatchState(ctx context.Context, prefix string, seen uint64) (uint64, error) {
	return k.cluster.WatchState(ctx, prefix, seen)
}

// Subscribe implements Queue, for groups that EnsureGroup has made. Every lease lasts 8 seconds.
func (k *Kafka) Subscribe(ctx context.Context, subscription Subscription) (Consumer, error) {
	s, terms, err := subscription.withListener()
	switch {
	case err != nil:
		return nil, err
	case terms.Pop:
		return nil, record.Invalid("the mode pop needs the embedded broker, not Kafka")
	case cmp.Or(s.Allocation.Strategy, "average") != "average":
		return nil, record.Invalid("the strategy %s needs the embedded broker, since Kafka assigns its own partitions", s.Allocation.Strategy)
	}
	consumer, err := k.cluster.Subscribe(ctx, kafka.Subscription{
		Lane: kafka.Lane{Group: s.Group, Topic: s.Topic}, Name: s.Name, Rate: s.Rate, Filter: terms.Filter,
		Listener: func(d *kafka.Delivery) { s.Listener(d) }, OnError: s.OnError,
	})
	if err != nil {
		return nil, err
	}
	return consumer, nil
}

// Offsets implements Queue. Progress in other processes shows some tens of milliseconds late.
func (k *Kafka) Offsets(ctx context.Context, group, topic string) ([]Offsets, error) {
	queues, err := k.appender.Offsets(ctx, kafka.Lane{Group: group, Topic: topic})
	return exportOffsets(queues), err
}

// Log implements Queue. Kafka shows nothing of its log, so this only says whether it holds an append back.
func (k *Kafka) Log() (log LogProgress) {
	if k.appender.Stalled() {
		log.Waiting = "kafka"
	}
	return log
}

// Topics describes the topics, by name.
func (k *Kafka) Topics(ctx context.Context) ([]TopicStatus, error) {
	list := []TopicStatus{}
	for _, topic := range k.cluster.Topics() {
		oldest, next, err := k.appender.Span(ctx, topic)
		if err != nil {
			return nil, err
		}
		status := TopicStatus{Topic: topic}
		for i := range next {
			status.Queues = append(status.Queues, QueueStatus{Oldest: oldest[i], Dispatched: next[i], Appended: next[i]})
		}
		list = append(list, status)
	}
	return list, nil
}

// Groups describes the groups that EnsureGroup has made, by name and topic.
func (k *Kafka) Groups(ctx context.Context) ([]GroupStatus, error) {
	list := []GroupStatus{}
	for _, lane := range k.cluster.Lanes() {
		queues, err := k.Offsets(ctx, lane.Group, lane.Topic)
		if err != nil {
			return nil, err
		}
		status := GroupStatus{Group: lane.Group, Topic: lane.Topic, Queues: queues, Consumers: []ConsumerStatus{}, Unowned: []int{}, Idle: []string{}}
		for i, queue := range queues {
			inFlight := int(queue.Pulled - queue.Finished)
			status.Backlog, status.InFlight = status.Backlog+queue.Appended-queue.Finished, status.InFlight+inFlight
			if queue.Owner == "" {
				status.Unowned = append(status.Unowned, i)
				continue
			}
			at := slices.IndexFunc(status.Consumers, func(c ConsumerStatus) bool { return c.Name == queue.Owner })
			if at < 0 {
				at, status.Mode = len(status.Consumers), "push"
				status.Consumers = append(status.Consumers, ConsumerStatus{Name: queue.Owner, Remote: true})
			}
			owner := &status.Consumers[at]
			owner.Queues, owner.InFlight = append(owner.Queues, i), owner.InFlight+inFlight
		}
		list = append(list, status)
	}
	return list, nil
}
