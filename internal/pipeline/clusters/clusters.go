// Package clusters finds the connection settings for a Kafka cluster in the configuration.
package clusters

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"

	"tailrace/internal/awslogin"
	"tailrace/internal/config"
	"tailrace/internal/pipeline/errkind"
	"tailrace/queue"
)

// All lists the configured clusters. The one in queue.kafka comes first.
func All(settings config.Queue) []config.Kafka {
	if settings.Kafka == nil {
		return settings.Clusters
	}
	return append([]config.Kafka{*settings.Kafka}, settings.Clusters...)
}

// Options gives a cluster the TLS settings and the login that are configured for any of its brokers, and no other's.
// A password must not be sent to whatever address a request for a move names.
func Options(settings config.Queue, to queue.Destination) queue.KafkaOptions {
	options := queue.KafkaOptions{Brokers: to.Brokers, Name: cmp.Or(to.Name, settings.Name), Queues: settings.Queues, Retention: settings.Retention}
	for _, cluster := range All(settings) {
		if slices.ContainsFunc(to.Brokers, func(broker string) bool { return slices.Contains(cluster.Brokers, broker) }) {
			options.Brokers, options.LoginSettings = cluster.Brokers, LoginSettings(cluster)
			if cluster.TLS != nil {
				options.CurrentTLS = cluster.TLS.Get
			}
			if cluster.SASL != nil {
				setLogin(&options, cluster)
			}
			break
		}
	}
	return options
}

func setLogin(options *queue.KafkaOptions, cluster config.Kafka) {
	sasl := cluster.SASL
	switch options.Mechanism = sasl.Mechanism; sasl.Mechanism {
	case config.MechanismOAuth:
		options.CurrentToken, options.Extensions = (&tokenCache{settings: sasl.OAuth}).get, sasl.OAuth.Extensions
	case config.MechanismIAM:
		host, _, _ := net.SplitHostPort(cluster.Brokers[0])
		options.CurrentAWSKeys = awsKeys(awslogin.New(awslogin.RegionOf(host)))
	default:
		options.User, options.CurrentPassword = sasl.User, sasl.Password.Get
	}
}

func awsKeys(credentials *awslogin.Credentials) func(context.Context) (id, secret, sessionToken string, err error) {
	return func(ctx context.Context) (id, secret, sessionToken string, err error) {
		limited, cancel := context.WithTimeout(ctx, awslogin.Timeout)
		defer cancel()
		keys, err := credentials.Retrieve(limited)
		if err != nil {
			return "", "", "", cmp.Or(ctx.Err(), errkind.Mark(fmt.Errorf("%w. To fix it: %s", err, awslogin.Fix), queue.ErrKafkaLogin))
		}
		return keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken, nil
	}
}

// LoginSettings names what to check when a cluster refuses the login, or is not trusted.
func LoginSettings(cluster config.Kafka) string {
	var settings []string
	switch sasl := cluster.SASL; {
	case sasl == nil:
	case sasl.Mechanism == config.MechanismIAM:
		settings = append(settings, "the AWS credentials, their policy for kafka-cluster:Connect, and AWS_REGION if the brokers' names hold no region")
	case sasl.OAuth == nil:
		settings = append(settings, "the user, or the password in "+sasl.Password.String())
	case sasl.OAuth.Token != nil:
		settings = append(settings, "the extensions, or the token in "+sasl.OAuth.Token.String())
	default:
		settings = append(settings, "token_url, client_id, scope, the extensions, or the secret in "+sasl.OAuth.ClientSecret.String())
	}
	if cluster.TLS != nil {
		settings = append(settings, cluster.TLS.String())
	}
	return cmp.Or(strings.Join(settings, ", and "), "whether it needs tls and sasl in the configuration")
}
