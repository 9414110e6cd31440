package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"

	"tailrace/binlog/internal/wire"
	"tailrace/internal/awslogin"
	"tailrace/internal/config"
	"tailrace/internal/secret"
)

// An iamLogin signs the tokens that Amazon RDS takes in place of a password.
type iamLogin struct {
	credentials *awslogin.Credentials
	endpoint    string
}

// newIAMLogin returns nil for a source that has a password.
func newIAMLogin(settings config.Source) *iamLogin {
	if settings.AWS == nil {
		return nil
	}
	// RDS wants its own name in the token. Behind a DNS alias or a tunnel, that is the name in its certificate.
	host, port, _ := net.SplitHostPort(settings.Address)
	host = cmp.Or(settings.TLS.Get().ServerName, host)
	return &iamLogin{awslogin.New(cmp.Or(settings.AWS.Region, awslogin.RegionOf(host))), net.JoinHostPort(host, port)}
}

// forConnection gives the settings with a new token as their password. A nil iamLogin leaves them as they are.
func (l *iamLogin) forConnection(ctx context.Context, settings config.Source) (config.Source, error) {
	if l == nil {
		return settings, nil
	}
	limited, cancel := context.WithTimeout(ctx, awslogin.Timeout)
	defer cancel()
	token, err := l.credentials.RDSToken(limited, l.endpoint, settings.User)
	switch {
	case ctx.Err() != nil:
		return settings, ctx.Err()
	case errors.Is(err, awslogin.ErrNoRegion):
		return settings, &ProblemError{fmt.Sprintf("the AWS region of MySQL at %s is not known", l.endpoint), "set source.aws.region or AWS_REGION"}
	case err != nil:
		return settings, &ProblemError{"source.aws cannot sign in to MySQL: " + err.Error(), awslogin.Fix}
	}
	settings.Password = secret.Fixed("source.aws", token)
	return settings, nil
}

// iamFix is for a token that RDS has refused. Its answer does not say which of these is missing.
func iamFix(user string) string {
	return fmt.Sprintf("turn on IAM database authentication, allow the IAM role rds-db:connect for this user, check source.aws.region, "+
		"and run: CREATE USER %s@'%%' IDENTIFIED WITH AWSAuthenticationPlugin AS 'RDS';", wire.QuoteText(user))
}
