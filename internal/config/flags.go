package config

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
)

// An option is a flag, and with it a variable, that stands for a key of the file.
// A word in backticks in its usage names the value in the help.
type option struct{ flag, key, usage string }

var (
	commonOptions = []option{
		{"log-format", "log.format", "`FORMAT` of the log: console (default) or json"},
		{"log-level", "log.level", "lowest `LEVEL` to log: debug, info (default), warn or error"},
	}
	tokenOptions = []option{
		{"token", "token", "`TOKEN` that protects the API"},
		{"token-file", "token_file", "`FILE` that holds the token"},
	}
	// clientOptions have keys that no file may hold.
	clientOptions = []option{
		{"url", "url", "`URL` of the running Tailrace (default: from listen in the file, else http://" + DefaultListen + ")"},
		{"ca", "ca", "PEM `FILE` of the authority that signed Tailrace's certificate"},
	}
	pipelineOptions = slices.Concat(tokenOptions, []option{
		{"source", "source.url", "`URL` of MySQL or MariaDB: " + sourceExample},
		{"source-socket", "source.socket", "`PATH` of MySQL's socket, in place of a host"},
		{"source-database", "source.database", "`NAME` of the database, if not in the URL"},
		{"source-user", "source.user", "`NAME` of the MySQL user, if not in the URL"},
		{"source-password", "source.password", "`PASSWORD` of the MySQL user, if not in the URL"},
		{"source-password-file", "source.password_file", "`FILE` that holds the MySQL password"},
		{"source-aws-region", "source.aws.region", "sign in to Amazon RDS in this `REGION` with IAM, in place of a password"},
		{"source-ca", "source.tls.ca", "PEM `FILE` of the authority that signed MySQL's certificate"},
		{"source-cert", "source.tls.cert", "PEM `FILE` of a client certificate for MySQL"},
		{"source-key", "source.tls.key", "PEM `FILE` of the key for --source-cert"},
		{"copy-rate", "source.copy_rate", "copy at most this many `ROWS` a second (default: no limit)"},
		{"max-connections", "source.max_connections", "`NUMBER` of connections to MySQL, including the one for the binlog (default 4)"},
		{"target", "target.url", "`URL` of Elasticsearch or OpenSearch, or several separated by commas: " + targetExample},
		{"target-cloud-id", "target.cloud_id", "Cloud `ID` of a deployment in Elastic Cloud, in place of --target"},
		{"target-user", "target.user", "`NAME` of the search engine's user, if not in the URL"},
		{"target-password", "target.password", "`PASSWORD` of the search engine's user, if not in the URL"},
		{"target-password-file", "target.password_file", "`FILE` that holds the search engine's password"},
		{"target-api-key", "target.api_key", "API `KEY` for the search engine"},
		{"target-api-key-file", "target.api_key_file", "`FILE` that holds the API key"},
		{"target-aws-region", "target.aws.region", "sign requests with SigV4 for this `REGION`"},
		{"target-aws-service", "target.aws.service", "`SERVICE` to sign for: only es, the default"},
		{"target-ca", "target.tls.ca", "PEM `FILE` of the authority that signed the engine's certificate"},
		{"target-cert", "target.tls.cert", "PEM `FILE` of a client certificate for the engine"},
		{"target-key", "target.tls.key", "PEM `FILE` of the key for --target-cert"},
		{"tables", "tables", "`NAMES` of the tables to index, separated by commas (default: all)"},
		{"prefix", "prefix", "`TEXT` to put before the name of each index"},
		{"data-dir", "data_dir", "`DIRECTORY` for the queue (default ./" + defaultDataDir + ")"},
		{"seal-secret", "seal_secret", "random `TEXT` that keeps a lost data directory from changing the documents' parent references"},
		{"seal-secret-file", "seal_secret_file", "`FILE` that holds that text"},
		{"listen", "listen", "`ADDRESS` of the dashboard, API and metrics (default " + DefaultListen + ")"},
		{"tls-cert", "tls.cert", "PEM `FILE` of the certificate with which to serve HTTPS"},
		{"tls-key", "tls.key", "PEM `FILE` of the key for --tls-cert"},
		{"flush", "queue.flush", "`MODE` of writing the queue to disk: async (default) or sync"},
		{"transient-pool", "queue.transient_pool", "append through write buffers (default true)"},
		{"max-disk", "queue.max_disk", "`SIZE` on disk at which Tailrace stops reading until changes are consumed (default 20GiB)"},
		{"queues", "queue.queues", "`NUMBER` of queues for each topic (default 8)"},
		{"retention", "queue.retention", "`TIME` to keep consumed changes (default 72h)"},
		{"queue-url", "queue.url", "`URL` of another process's broker, for --role indexer"},
		{"queue-ca", "queue.tls.ca", "PEM `FILE` of the authority that signed the certificate of --queue-url"},
		{"kafka-brokers", "queue.kafka.brokers", "`ADDRESSES` of Kafka, separated by commas, in place of the embedded broker"},
		{"queue-name", "queue.name", "`PREFIX` of the names of topics and groups in Kafka (default tailrace-DATABASE)"},
		{"queue-advertise", "queue.advertise", "`URL` at which standby sources reach this process (default: from listen)"},
		{"consumer-mode", "consumer.mode", "`MODE` of consuming: push (default) or pop"},
		{"consumer-allocate", "consumer.allocate", "`STRATEGY` for sharing queues: average (default), circle, config, room, nearby or hash"},
		{"consumer-queues", "consumer.queues", "`NUMBERS` of the queues to take, for the strategy config"},
		{"consumer-room", "consumer.room", "`ROOM` of this process, for the strategy nearby"},
		{"consumer-rooms", "consumer.rooms", "`ROOMS` whose queues to take, for the strategy room"},
		{"consumer-queue-rooms", "consumer.queue_rooms", "`ROOMS` of queue 0, 1 and so on, for the strategies room and nearby"},
		{"consumer-within", "consumer.within", "`STRATEGY` inside a room, for nearby: average (default), circle or hash"},
		{"consumer-virtual-nodes", "consumer.virtual_nodes", "`NUMBER` of ring points, for the strategy hash (default 10)"},
		{"consumer-invisible-time", "consumer.invisible_time", "`TIME` before another consumer may take a change, in the mode pop (default 15s)"},
		{"consumer-rate", "consumer.rate", "consume at most this many `CHANGES` a second (default: no limit)"},
		{"verify-every", "verify.every", "`TIME` between comparisons with MySQL (default: never)"},
		{"verify-rate", "verify.rate", "compare at most this many `DOCUMENTS` a second (default: the copy rate)"},
		{"verify-repair", "verify.repair", "repair the differences that a scheduled comparison finds"},
		{"alerts-webhook", "alerts.webhook", "`URL` to post to, in Slack's format, when trouble starts and when it ends"},
		{"alerts-webhook-file", "alerts.webhook_file", "`FILE` that holds that URL"},
		{"alerts-lag-over", "alerts.lag_over", "`TIME` that search may be late, or other trouble may last, before it is posted (default 60s)"},
		{"spot-check", "spot_check.enabled", "keep comparing a few documents with MySQL (default true)"},
		{"spot-check-rate", "spot_check.rate", "`DOCUMENTS` to check a second, in all indexes together (default 20)"},
		{"spot-check-repair", "spot_check.repair", "repair an index in which a spot check finds a difference (default true)"},
	})
	switches = []string{"transient-pool", "verify-repair", "spot-check", "spot-check-repair"}
)

// AddCommonFlags defines --config, --log-format and --log-level, which every command takes.
func AddCommonFlags(flags *pflag.FlagSet) {
	flags.StringP("config", "c", "", "configuration `FILE` (default "+DefaultFile+")")
	flags.Lookup("config").Annotations = map[string][]string{keyAnnotation: {FileKey}}
	define(flags, commonOptions)
}

// AddFlags defines the flags that Load reads, except those that the command has already.
func AddFlags(flags *pflag.FlagSet) { define(flags, pipelineOptions) }

// AddClientFlags defines the flags that LoadClient reads, except those that the command has already.
func AddClientFlags(flags *pflag.FlagSet) { define(flags, slices.Concat(clientOptions, tokenOptions)) }

// keyAnnotation tells our flags from a command's own of the same name.
const keyAnnotation = "tailrace-config-key"

// FileKey is what KeyOf returns for --config, which names the file and so has no key in it.
const FileKey = "config"

// KeyOf returns the dotted configuration key that a flag stands for, or "" for a command's own flag.
func KeyOf(flag *pflag.Flag) string {
	if keys := flag.Annotations[keyAnnotation]; len(keys) > 0 {
		return keys[0]
	}
	return ""
}

func define(flags *pflag.FlagSet, options []option) {
	for _, o := range options {
		if flags.Lookup(o.flag) != nil {
			continue
		}
		if slices.Contains(switches, o.flag) {
			flags.Bool(o.flag, false, o.usage)
		} else {
			flags.String(o.flag, "", o.usage)
		}
		flags.Lookup(o.flag).Annotations = map[string][]string{keyAnnotation: {o.key}}
	}
}

func variable(flag string) string {
	return "TAILRACE_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// SetOwnFlags gives a command's own flags, such as --role, the values of their variables, unless they were given.
func SetOwnFlags(flags *pflag.FlagSet, env Env) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		text, _ := env(variable(flag.Name))
		if text == "" || flag.Changed || flag.Annotations[keyAnnotation] != nil || slices.Contains([]string{"help", "version"}, flag.Name) {
			return
		}
		if failure := flags.Set(flag.Name, text); failure != nil {
			err = &Error{File: variable(flag.Name), Err: failure}
		}
	})
	return err
}

// overlay lays variables, and then flags, over the file. An empty variable counts as unset.
func overlay(r *reader, flags *pflag.FlagSet, options []option) {
	for _, o := range options {
		if flag := flags.Lookup(o.flag); flag != nil && flag.Changed && flag.Annotations[keyAnnotation] != nil {
			r.root.set(o.key, &node{kind: yaml.ScalarNode, text: flag.Value.String(), layer: fromFlag, source: "--" + o.flag})
		} else if text, _ := r.env(variable(o.flag)); text != "" {
			r.root.set(o.key, &node{kind: yaml.ScalarNode, text: text, layer: fromVariable, source: variable(o.flag)})
		}
	}
}

// set stores a value under a dotted path, and makes the sections that lead to it. A scalar in the place of such a
// section is kept with it, and whoever reads the section decides whether a scalar may stand for it.
func (n *node) set(path string, value *node) {
	key, rest, nested := strings.Cut(path, ".")
	if !nested {
		n.put(key, value)
		return
	}
	section := n.get(key)
	if section == nil || section.kind == yaml.ScalarNode {
		section = &node{kind: yaml.MappingNode, layer: value.layer, source: value.source, replaced: section}
		n.put(key, section)
	}
	if section.kind == yaml.MappingNode { // a list stays as it is, to be reported
		section.set(rest, value)
	}
}

func (n *node) put(key string, value *node) {
	value.key, value.parent = key, n
	n.children = append(slices.DeleteFunc(n.children, func(old *node) bool { return old.key == key }), value)
}
