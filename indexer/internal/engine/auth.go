package engine

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"tailrace/internal/awslogin"
	"tailrace/internal/config"
)

const defaultLoginFix = "set target.user and target.password, or target.api_key"

// A signer adds the credentials last, since a signature covers the node that was chosen.
type signer struct {
	target      config.Target
	next        http.RoundTripper
	credentials aws.CredentialsProvider
	sigV4       *v4.Signer
}

func newSigner(ctx context.Context, target config.Target, next http.RoundTripper) (*signer, error) {
	s := &signer{target: target, next: next}
	if target.AWS != nil {
		credentials := awslogin.New(target.AWS.Region)
		if err := credentials.Load(ctx); err != nil {
			return nil, fmt.Errorf("loading the AWS credentials for target.aws: %w", err)
		}
		s.credentials, s.sigV4 = credentials, v4.NewSigner()
	}
	return s, nil
}

func (s *signer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	switch {
	case s.sigV4 != nil:
		if err := s.sign(request); err != nil {
			return nil, fmt.Errorf("signing for AWS: %w", err)
		}
	case s.target.APIKey != nil:
		request.Header.Set("Authorization", "ApiKey "+s.target.APIKey.Get())
	case s.target.User != "":
		request.SetBasicAuth(s.target.User, s.target.Password.Get())
	}
	return s.next.RoundTrip(request)
}

// loginFix says which setting to correct when the engine refuses the login.
func (s *signer) loginFix() string {
	switch {
	case s.sigV4 != nil:
		return "correct the AWS credentials, or target.aws"
	case s.target.APIKey != nil:
		return "correct the API key in " + s.target.APIKey.Setting()
	case s.target.Password != nil:
		return "correct the user, or the password in " + s.target.Password.Setting()
	}
	return defaultLoginFix
}

func (s *signer) sign(request *http.Request) error {
	hash := sha256.New()
	if request.GetBody != nil {
		body, err := request.GetBody()
		if err != nil {
			return err
		}
		if _, err := io.Copy(hash, body); err != nil {
			return err
		}
	}
	credentials, err := s.credentials.Retrieve(request.Context())
	if err != nil {
		return err
	}
	sum := hex.EncodeToString(hash.Sum(nil))
	request.Header.Set("X-Amz-Content-Sha256", sum)
	return s.sigV4.SignHTTP(request.Context(), credentials, request, sum, s.target.AWS.Service, s.target.AWS.Region, time.Now())
}
