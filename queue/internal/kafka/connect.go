package kafka

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/aws"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"go.uber.org/zap"
)

const dialTimeout = 3 * time.Second

// Ping connects and signs in, and changes nothing.
func Ping(ctx context.Context, options Options) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	client, err := options.connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	return client.Ping(ctx)
}

func (o Options) connect(life context.Context, more ...kgo.Opt) (*kgo.Client, error) {
	options := []kgo.Opt{
		kgo.WithContext(life), kgo.SeedBrokers(o.Brokers...), kgo.ClientID("tailrace"), kgo.DisableClientMetrics(),
		kgo.DialTimeout(dialTimeout), kgo.RequestTimeoutOverhead(3 * time.Second), kgo.MetadataMinAge(100 * time.Millisecond),
		kgo.RetryBackoffFn(func(tries int) time.Duration { return min(10*time.Millisecond<<min(tries, 7), time.Second) }),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(time.Second), kgo.FetchMaxBytes(fetchBytes),
	}
	if o.Logger != nil && o.Logger.Core().Enabled(zap.DebugLevel) {
		options = append(options, kgo.WithLogger(clientLog{o.Logger.Sugar()}))
	}
	if o.CurrentTLS != nil {
		options = append(options, kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
			return (&tls.Dialer{NetDialer: &net.Dialer{Timeout: dialTimeout}, Config: o.CurrentTLS()}).DialContext(ctx, network, address)
		}))
	} else if o.TLS != nil {
		options = append(options, kgo.DialTLSConfig(o.TLS))
	}
	scramLogin := func(context.Context) (scram.Auth, error) { return scram.Auth{User: o.User, Pass: o.password()}, nil }
	switch o.Mechanism {
	case "plain":
		options = append(options, kgo.SASL(plain.Plain(func(context.Context) (plain.Auth, error) {
			return plain.Auth{User: o.User, Pass: o.password()}, nil
		})))
	case "scram-sha-256":
		options = append(options, kgo.SASL(scram.Sha256(scramLogin)))
	case "scram-sha-512":
		options = append(options, kgo.SASL(scram.Sha512(scramLogin)))
	case "oauthbearer":
		options = append(options, kgo.SASL(oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
			token, err := o.CurrentToken(ctx)
			return oauth.Auth{Token: token, Extensions: o.Extensions}, err
		})))
	case "aws-msk-iam":
		options = append(options, kgo.SASL(aws.ManagedStreamingIAM(func(ctx context.Context) (keys aws.Auth, err error) {
			keys.AccessKey, keys.SecretKey, keys.SessionToken, err = o.CurrentAWSKeys(ctx)
			keys.UserAgent = "tailrace"
			return keys, err
		})))
	}
	return kgo.NewClient(append(options, more...)...)
}

// ExplainLogin adds to the refusal of a login the settings that hold it. It returns any other error as it is.
func (o Options) ExplainLogin(err error) error {
	if o.LoginSettings == "" || !IsLoginRefusal(err) || strings.Contains(err.Error(), ". To fix it: ") {
		return err
	}
	return fmt.Errorf("%w. To fix it: check %s", err, o.LoginSettings)
}

// ExplainLogin is that of the cluster's Options.
func (c *Cluster) ExplainLogin(err error) error { return c.options.ExplainLogin(err) }

func (o Options) password() string {
	if o.CurrentPassword != nil {
		return o.CurrentPassword()
	}
	return o.Password
}

// clientLog shows what the client rides out by itself, at the level debug.
type clientLog struct{ *zap.SugaredLogger }

func (clientLog) Level() kgo.LogLevel { return kgo.LogLevelInfo }

func (l clientLog) Log(_ kgo.LogLevel, message string, fields ...any) {
	if !strings.Contains(message, " transaction") && message != "flushing" { // a line for each batch would drown the rest
		l.Debugw("Kafka's client: "+message, fields...)
	}
}
