package clusters

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"tailrace/internal/config"
	"tailrace/internal/secret"
	"tailrace/queue"
)

func TestAPasswordGoesOnlyToItsOwnCluster(t *testing.T) {
	settings := config.Queue{Name: "shop", Clusters: []config.Kafka{
		{Brokers: []string{"a:9092", "b:9092"}, SASL: &config.SASL{Mechanism: "plain", User: "u", Password: secret.Fixed("password", "secret")}},
	}}
	known := Options(settings, queue.Destination{Brokers: []string{"other:9092", "b:9092"}})
	assert.Equal(t, "secret", known.CurrentPassword())
	known.CurrentPassword = nil
	assert.Equal(t, queue.KafkaOptions{Brokers: []string{"a:9092", "b:9092"}, Name: "shop", Mechanism: "plain", User: "u",
		LoginSettings: "the user, or the password in password"}, known)

	unknown := Options(settings, queue.Destination{Brokers: []string{"other:9092"}, Name: "named"})
	assert.Equal(t, queue.KafkaOptions{Brokers: []string{"other:9092"}, Name: "named"}, unknown)
}
