// Package awslogin finds the process's AWS credentials, for each service that takes an IAM login.
package awslogin

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	rds "github.com/aws/aws-sdk-go-v2/feature/rds/auth"
)

// Timeout is how long a login should wait for credentials.
const Timeout = 10 * time.Second

// Fix says what an operator does when Retrieve fails.
const Fix = "give the process an IAM role, or set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"

// ErrNoRegion means that neither the caller nor the SDK's configuration names a region.
var ErrNoRegion = errors.New("the AWS region is not known")

// Credentials come from the SDK's default chain, which renews temporary ones. They are an aws.CredentialsProvider.
type Credentials struct {
	region string

	once     sync.Once
	settings aws.Config
	problem  error
}

// New returns credentials that are looked for at their first use. An empty region stands for that of the environment.
func New(region string) *Credentials { return &Credentials{region: region} }

// Load reads the SDK's variables and files, once. The other methods call it.
func (c *Credentials) Load(ctx context.Context) error {
	c.once.Do(func() {
		c.settings, c.problem = config.LoadDefaultConfig(context.WithoutCancel(ctx), config.WithRegion(c.region))
	})
	return c.problem
}

// Retrieve gives credentials that are valid now.
func (c *Credentials) Retrieve(ctx context.Context) (found aws.Credentials, err error) {
	if err = c.Load(ctx); err == nil {
		found, err = c.settings.Credentials.Retrieve(ctx)
	}
	if err != nil {
		return found, fmt.Errorf("no AWS credentials were found: %w", err)
	}
	return found, nil
}

// RDSToken signs a password for one database user at host:port. RDS accepts it for 15 minutes.
func (c *Credentials) RDSToken(ctx context.Context, endpoint, user string) (string, error) {
	if c.Load(ctx) == nil && c.settings.Region == "" { // Retrieve reports a failure to load
		return "", ErrNoRegion
	}
	return rds.BuildAuthToken(ctx, endpoint, c.settings.Region, user, c)
}

// The region comes before "rds" in most hosts of RDS. It comes last in those of MSK, and of RDS in China.
var regionInHost = regexp.MustCompile(`\.([a-z]{2,4}(?:-[a-z]+)+-\d+)\.(?:rds\.)?amazonaws\.com(?:\.cn)?\.?$`)

// RegionOf gives the region in the name of an RDS or MSK host, or "" for any other name.
func RegionOf(host string) string {
	if match := regionInHost.FindStringSubmatch(strings.ToLower(host)); match != nil {
		return match[1]
	}
	return ""
}
