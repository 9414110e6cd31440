package servers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// EnvKafka is the host:port of a running Kafka without security.
	EnvKafka = "TAILRACE_TEST_KAFKA"
	// KafkaUser and KafkaPassword log in at a cluster's SecureAddr.
	KafkaUser, KafkaPassword = "tailrace", "test-kafka-password"

	kafkaVersion = "4.4.0"
)

// KafkaOptions says how a cluster differs from one node without security.
type KafkaOptions struct {
	Nodes int
	// TLS gives each node a second listener with TLS, and SASL by PLAIN and both kinds of SCRAM.
	TLS *Certificates
	// ACLs turns the authorizer on. It allows all that no ACL mentions.
	ACLs bool
}

// A KafkaCluster always runs natively, on Java, from Apache's jars.
type KafkaCluster struct {
	Brokers []string // host:port
	Nodes   []*KafkaNode
}

// A KafkaNode is a broker and a controller in one process.
type KafkaNode struct {
	Addr, SecureAddr string

	controller string
	box        *sandbox
	java       []string
}

var sharedKafka = sync.OnceValues(func() (*KafkaCluster, error) {
	if addr := os.Getenv(EnvKafka); addr != "" {
		return &KafkaCluster{Brokers: []string{addr}}, nil
	}
	return StartKafka(KafkaOptions{})
})

// Kafka returns the single node that all tests of this process share. Change nothing global on it.
func Kafka(t testing.TB) *KafkaCluster {
	t.Helper()
	cluster, err := sharedKafka()
	must(t, err)
	return cluster
}

// PrivateKafka starts a cluster that only this test uses, and removes it when the test ends.
func PrivateKafka(t testing.TB, options KafkaOptions) *KafkaCluster {
	t.Helper()
	cluster, err := StartKafka(options)
	must(t, err)
	t.Cleanup(cluster.Close)
	return cluster
}

// StartKafka starts a cluster with no data. It runs until Close, or until this process ends.
func StartKafka(options KafkaOptions) (*KafkaCluster, error) {
	java, err := installKafka()
	if err != nil {
		return nil, err
	}
	cluster := &KafkaCluster{}
	var voters []string
	for id := range max(1, options.Nodes) {
		node := &KafkaNode{java: java}
		for _, addr := range []*string{&node.Addr, &node.SecureAddr, &node.controller} {
			if err == nil {
				*addr, err = FreeAddr()
			}
		}
		if err == nil {
			node.box, err = newSandbox()
		}
		if err != nil {
			cluster.Close()
			return nil, err
		}
		cluster.Nodes, cluster.Brokers = append(cluster.Nodes, node), append(cluster.Brokers, node.Addr)
		voters = append(voters, fmt.Sprint(id, "@", node.controller))
	}
	// No node is ready before most of them run.
	clusterID := UniqueName("tailrace-ab")[:21] + "A"
	failures := make([]error, len(voters))
	var starting sync.WaitGroup
	for id, node := range cluster.Nodes {
		starting.Go(func() {
			if failures[id] = node.format(clusterID, id, voters, options); failures[id] == nil {
				failures[id] = node.start()
			}
		})
	}
	starting.Wait()
	if err := errors.Join(failures...); err != nil {
		cluster.Close()
		return nil, err
	}
	return cluster, nil
}

// installKafka returns the start of a command that runs a class of Kafka's.
func installKafka() ([]string, error) {
	bin, classPath, err := JavaLibraries("kafka-"+kafkaVersion, "org.slf4j:slf4j-simple:1.7.36", "org.apache.kafka:kafka_2.13:"+kafkaVersion)
	command := []string{filepath.Join(bin, "java"), "-Xmx512m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", classPath}
	return append(command, strings.Fields(briefJava)...), err
}

func (n *KafkaNode) command(args ...string) *exec.Cmd {
	return exec.Command(n.java[0], append(append([]string{}, n.java[1:]...), args...)...)
}

func (n *KafkaNode) format(clusterID string, id int, voters []string, options KafkaOptions) error {
	listeners := "PLAINTEXT://" + n.Addr + ",CONTROLLER://" + n.controller
	settings := []string{
		"process.roles=broker,controller", "controller.listener.names=CONTROLLER", "log.dirs=" + n.box.data,
		fmt.Sprint("node.id=", id), "controller.quorum.voters=" + strings.Join(voters, ","),
		fmt.Sprint("offsets.topic.replication.factor=", len(voters)), "offsets.topic.num.partitions=3",
		fmt.Sprint("transaction.state.log.replication.factor=", len(voters)), "transaction.state.log.num.partitions=3",
		fmt.Sprint("transaction.state.log.min.isr=", min(2, len(voters))),
		"group.initial.rebalance.delay.ms=0", "auto.create.topics.enable=false", "log.cleaner.dedupe.buffer.size=8388608",
	}
	args := []string{"kafka.tools.StorageTool", "format", "-t", clusterID, "-c", n.box.path("server.properties")}
	if options.ACLs {
		settings = append(settings, "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "allow.everyone.if.no.acl.found=true")
	}
	if files := options.TLS; files != nil {
		key, keyErr := os.ReadFile(files.ServerKey)
		cert, certErr := os.ReadFile(files.ServerCert)
		if err := errors.Join(keyErr, certErr, os.WriteFile(n.box.path("server.pem"), append(key, cert...), 0o600)); err != nil {
			return err
		}
		listeners += ",SASL_SSL://" + n.SecureAddr
		const login = "listener.name.sasl_ssl.%s.sasl.jaas.config=org.apache.kafka.common.security.%s required %s;"
		settings = append(settings, "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
			"ssl.keystore.type=PEM", "ssl.keystore.location="+n.box.path("server.pem"),
			"sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
			fmt.Sprintf(login, "plain", "plain.PlainLoginModule", fmt.Sprintf("user_%s=%q", KafkaUser, KafkaPassword)))
		for _, mechanism := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512"} {
			settings = append(settings, fmt.Sprintf(login, strings.ToLower(mechanism), "scram.ScramLoginModule", ""))
			args = append(args, "--add-scram", fmt.Sprintf("%s=[name=%s,password=%s]", mechanism, KafkaUser, KafkaPassword))
		}
	}
	if err := os.WriteFile(n.box.path("server.properties"), []byte(strings.Join(append(settings, "listeners="+listeners), "\n")), 0o644); err != nil {
		return err
	}
	return run(n.command(args...))
}

func (n *KafkaNode) start() error {
	return n.box.start(n.command("kafka.Kafka", n.box.path("server.properties")), func() error {
		client, err := kgo.NewClient(kgo.SeedBrokers(n.Addr))
		if err != nil {
			return err
		}
		defer client.Close()
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		brokers, err := kadm.NewClient(client).ListBrokers(ctx)
		for _, broker := range brokers {
			if fmt.Sprint(broker.Port) == portOf(n.Addr) {
				return nil
			}
		}
		return errors.Join(errors.New("the node is not in the cluster"), err)
	})
}

// PID is the id of the node's process.
func (n *KafkaNode) PID() int { return n.box.server.Process.Pid }

// Kill is kill -9.
func (n *KafkaNode) Kill() { n.box.stop(syscall.SIGKILL) }

// Start follows Kill, and returns once the node is in the cluster again.
func (n *KafkaNode) Start(t testing.TB) {
	t.Helper()
	must(t, n.start())
}

// Freeze stops the node from running, with its connections open, until Thaw.
func (n *KafkaNode) Freeze() { _ = n.box.server.Process.Signal(syscall.SIGSTOP) }

// Thaw ends Freeze.
func (n *KafkaNode) Thaw() { _ = n.box.server.Process.Signal(syscall.SIGCONT) }

// Close ends the nodes and removes their data.
func (c *KafkaCluster) Close() {
	for _, node := range c.Nodes {
		node.box.close(false)
	}
}

// Admin returns a client of the cluster, until the test ends.
func (c *KafkaCluster) Admin(t testing.TB) *kadm.Client {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers...))
	must(t, err)
	t.Cleanup(client.Close)
	return kadm.NewClient(client)
}

// AwaitInSync returns once every replica of every partition is in step, so that a node may fail.
func (c *KafkaCluster) AwaitInSync(t testing.TB) {
	t.Helper()
	admin := c.Admin(t)
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		topics, err := admin.ListTopicsWithInternal(t.Context())
		inSync := err == nil
		topics.EachPartition(func(p kadm.PartitionDetail) { inSync = inSync && len(p.ISR) == len(c.Nodes) })
		if inSync {
			return
		}
	}
	t.Fatal("Kafka's replicas have not caught up")
}
