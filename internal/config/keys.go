package config

import (
	"slices"

	"tailrace/internal/strategy"
)

// This file describes every key of the file. The reader accepts no other, and the JSON Schema is made from it. After a
// change, `make generate` carries it over to the Helm chart and the operator.

var rootKeys = keyList{
	{"source", sectionOf(sourceKeys), "The MySQL or MariaDB server."},
	{"target", sectionOf(targetKeys), "The Elasticsearch or OpenSearch cluster."},
	{"indexes", mapOf(indexForm), "The rule of each index, by the index's name."},
	{"tables", namesForm, `In place of indexes, the tables that each get an index. "*" means all.`},
	{"prefix", textForm, "Is put before every index name."},
	{"data_dir", textForm, "The directory of the embedded broker and of the history of lag. Default: ./" + defaultDataDir + "."},
	{"listen", textForm, "The address of the dashboard, the API and the metrics. Default: " + DefaultListen + "."},
	{"token", secretForm, "Guards the API."},
	{"token_file", textForm, "A file that holds the token."},
	{"tls", sectionOf(serverTLSKeys), "Serves HTTPS."},
	{"queue", sectionOf(queueKeys), "The embedded broker, or Kafka in its place."},
	{"consumer", sectionOf(consumerKeys), "How indexers share the queues."},
	{"verify", sectionOf(verifyKeys), "Scheduled comparisons of the indexes with MySQL."},
	{"spot_check", switchOr(spotCheckKeys), "Keeps comparing a few documents with MySQL. false turns it off."},
	{"alerts", sectionOf(alertKeys), "Messages to a chat when trouble starts and when it ends."},
	{"log", sectionOf(logKeys), "The log, which goes to standard error."},
	{"seal_secret", secretForm, "At least 24 random characters that seal the documents' parent references."},
	{"seal_secret_file", textForm, "A file that holds the seal secret."},
}

var sourceKeys = keyList{
	{"url", textForm, sourceExample + ", a JDBC URL, or a Go DSN. It takes ?socket=PATH, ?tls=true, false or skip-verify, and ?ssl-mode=."},
	{"socket", textForm, "A Unix socket in place of the host."},
	{"database", textForm, "The database, if it is not in the URL."},
	{"user", textForm, "The user, if it is not in the URL."},
	{"password", secretForm, "The password, if it is not in the URL."},
	{"password_file", textForm, "A file that holds the password."},
	{"aws", switchOr(sourceAWSKeys), "true signs in to Amazon RDS with IAM, in place of a password. It needs tls."},
	{"tls", switchOr(sourceTLSKeys), clientTLSHelp},
	{"copy_rate", integerForm(0, unbounded), "Rows a second while copying. Default: no limit."},
	{"max_connections", integerForm(1, 1024), "Connections to MySQL, including the one for the binlog. Default: 4."},
}

var sourceAWSKeys = keyList{
	{"region", textForm, "The region, such as eu-west-1. Default: the one in the host's name, else that of the environment."},
}

var targetKeys = keyList{
	{"url", namesForm, targetExample + " or https://. For several nodes, a list or commas."},
	{"cloud_id", textForm, "The Cloud ID of a deployment in Elastic Cloud, in place of url."},
	{"user", textForm, "The user, if it is not in the URL."},
	{"password", secretForm, "The password, if it is not in the URL."},
	{"password_file", textForm, "A file that holds the password."},
	{"api_key", secretForm, "The encoded form of an API key."},
	{"api_key_file", textForm, "A file that holds the API key."},
	{"aws", sectionOf(awsKeys), "Signs requests with SigV4."},
	clientTLSKey,
}

var awsKeys = keyList{
	{"region", textForm, "The region, such as eu-west-1."},
	{"service", textForm, "The service to sign for. It can only be es, which is the default."},
}

const clientTLSHelp = "true verifies the server against the system's certificate authorities. A map gives more control."

var clientTLSKey = keyInfo{"tls", switchOr(clientTLSKeys), clientTLSHelp}

var clientTLSKeys = keyList{
	{"ca", textForm, "A PEM file of the authorities to trust, in place of the system's."},
	{"cert", textForm, "A PEM file of a client certificate."},
	{"key", textForm, "A PEM file of the certificate's unencrypted key."},
	{"server_name", textForm, "The name to expect in the server's certificate. Default: the host."},
	{"insecure_skip_verify", booleanForm, "true encrypts without checking who answers."},
}

var sourceTLSKeys = slices.Concat(clientTLSKeys, keyList{
	{"verify", choiceOf("identity", "ca"), "ca accepts any name in a certificate that the authority in ca has signed, as MySQL's VERIFY_CA does."},
})

var serverTLSKeys = keyList{
	{"cert", textForm, "A PEM file of the certificate with which to serve HTTPS."},
	{"key", textForm, "A PEM file of the certificate's unencrypted key."},
}

// shapeKeys belong both to an index and to an embed.
var shapeKeys = keyList{
	{"table", textForm, "A table or a view, as name or database.name. It may be a pattern, such as orders_* or shop_*.orders."},
	{"columns", namesForm, "The columns to take. Default: all."},
	{"exclude", namesForm, "The columns to leave out."},
	{"rename", mapOf(textForm), "Maps a column to a field name."},
	{"where", textForm, "SQL that a row must match."},
	{"fields", mapOf(textForm), "Maps a field name to an SQL expression over the row."},
	{"embed", mapOf(embedReference), "Maps a field name to a rule for another table."},
	{"hide_secrets", booleanForm, "true leaves out columns that look like secrets, also those that are added later."},
	{"optional", namesForm, "Columns that the table need not have, at the start or later."},
}

var indexKeys = slices.Concat(shapeKeys, keyList{
	{"sql", textForm, "A SELECT whose rows are the documents, in place of table. It needs id."},
	{"id", namesForm, "The columns of _id. Default: the primary key, else a unique key without nulls."},
	{"mapping", mapOf(objectForm), "Overrides the generated mapping, field by field."},
	{"settings", objectForm, "The index's settings, as the engine takes them."},
	{"generated", namesForm, "Fields that the engine adds or changes, as in an ingest pipeline. They may be mapped, and comparisons skip them."},
	{"adopt", booleanForm, "true takes over an index that holds another program's documents."},
	{"origin", sectionOf(originKeys), "Fields that say where a document's row is from."},
	{"routing", textForm, "The top-level field whose value chooses each document's shard."},
	{"aliases", namesForm, "Further names by which to search the index. Other indexes and pipelines may share them."},
})

var originKeys = keyList{
	{"database", textForm, "The field for the name of its database."},
	{"table", textForm, "The field for the name of its table."},
}

var embedKeys = slices.Concat(shapeKeys, keyList{
	{"join", textForm, "The join condition. It is optional if exactly one foreign key links the tables."},
	{"through", textForm, "A table between the two, such as a link table."},
	{"many", booleanForm, "true gives an array. Otherwise the first row is used."},
	{"value", textForm, "Embeds only this column's value, instead of an object."},
	{"nested", booleanForm, "true maps an array of objects as nested."},
	{"aggregate", textForm, "An SQL aggregate over the matching rows, such as COUNT(*)."},
	{"order", textForm, "The order of the rows, as after ORDER BY. Default: key order."},
	{"limit", integerForm(1, MaxArrayRows), "The most rows to take."},
	{"distinct", booleanForm, "true gives each element once."},
	{"key", textForm, "Gives an object with a member for each value of this column."},
	{"required", booleanForm, "true leaves out the document, or the enclosing element, unless a row matches."},
	{"ancestors", textForm, "With many, the column that refers to a row's parent. Each row is followed by its ancestors."},
})

var queueKeys = keyList{
	{"flush", choiceOf("async", "sync"), "sync waits for the disk."},
	{"transient_pool", booleanForm, "false appends straight into the mapped file. Default: true."},
	{"max_disk", sizeForm, "At this size, Tailrace stops reading the binlog until changes are consumed. Default: 20GiB."},
	{"queues", integerForm(1, maxQueues), "The number of queues in each topic. Default: 8."},
	{"retention", durationForm, "How long consumed changes are kept. Default: 72h."},
	{"url", textForm, "Another process's broker, for run --role indexer."},
	clientTLSKey,
	{"kafka", sectionOf(kafkaKeys), "A Kafka cluster in place of the embedded broker."},
	{"clusters", listOf(sectionOf(kafkaKeys)), "The TLS settings and logins of the Kafka clusters that topics may migrate to."},
	{"name", textForm, "The prefix of each topic and group in Kafka. Default: tailrace-DATABASE."},
	{"advertise", textForm, "On Kafka, the URL at which the other processes reach this one. Default: from listen."},
}

var kafkaKeys = keyList{
	{"brokers", namesForm, "A list of host:port."},
	clientTLSKey,
	{"sasl", sectionOf(saslKeys), "The login."},
}

var saslKeys = keyList{
	{"mechanism", choiceOf(mechanisms...), "How to sign in."},
	{"user", textForm, "For plain and SCRAM: the user."},
	{"password", secretForm, "For plain and SCRAM: the password."},
	{"password_file", textForm, "A file that holds the password."},
	{"token_url", textForm, "For oauthbearer: the identity provider's token endpoint."},
	{"client_id", textForm, "For oauthbearer: the client's id."},
	{"client_secret", secretForm, "For oauthbearer: the client's secret."},
	{"client_secret_file", textForm, "A file that holds the client's secret."},
	{"scope", textForm, "For oauthbearer: the scopes to ask for, separated by spaces."},
	{"token_file", textForm, "For oauthbearer, in place of token_url: a file in which another program keeps a valid token."},
	{"extensions", mapOf(textForm), "For oauthbearer: SASL extensions, such as Confluent's logicalCluster and identityPoolId."},
}

var consumerKeys = keyList{
	{"mode", choiceOf("push", "pop"), "How changes reach a consumer."},
	{"allocate", choiceOf(strategy.All()...), "The strategy for sharing queues."},
	{"queues", namesForm, "For config: the queues that this process takes, from 0."},
	{"room", textForm, "For nearby: the room that this process is in."},
	{"rooms", namesForm, "For room: the rooms whose queues this process takes."},
	{"queue_rooms", namesForm, "For room and nearby: the room of queue 0, 1 and so on."},
	{"within", choiceOf(strategy.WithinRoom()...), "For nearby: how a room's queues are shared."},
	{"virtual_nodes", integerForm(1, strategy.MaxVirtualNodes), "For hash: this process's points on the ring. Default: 10."},
	{"invisible_time", durationForm, "For pop: how long a change is held before another consumer may take it. Default: 15s."},
	{"rate", integerForm(0, unbounded), "Changes a second. Default: no limit."},
}

var verifyKeys = keyList{
	{"every", durationForm, "The time between comparisons. Default: never."},
	{"rate", integerForm(0, unbounded), "Documents a second. Default: source.copy_rate."},
	{"repair", booleanForm, "true repairs the differences that a comparison finds."},
}

var spotCheckKeys = keyList{
	{"enabled", booleanForm, "false turns spot checks off."},
	{"rate", integerForm(1, highestSpotCheckRate), "Documents a second, for all indexes together. Default: 20."},
	{"repair", booleanForm, "false only reports a difference."},
}

var alertKeys = keyList{
	{"webhook", secretForm, "The URL to post to, in Slack's format."},
	{"webhook_file", textForm, "A file that holds the URL."},
	{"lag_over", durationForm, "How late search may be, and how long other trouble may last, before it is posted. Default: 60s."},
}

var logKeys = keyList{
	{"format", choiceOf("console", "json"), "How each line is written."},
	{"level", choiceOf("info", "debug", "warn", "error"), "The lowest level to log."},
}
