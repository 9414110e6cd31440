package clusters

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"tailrace/internal/config"
	"tailrace/internal/pace"
	"tailrace/internal/pipeline/errkind"
	"tailrace/queue"
)

const (
	tokenTimeout = 5 * time.Second
	// unstatedLifetime is assumed of a token whose provider does not say when it expires.
	unstatedLifetime = time.Minute
	// askAgainAfter keeps a cluster's many connections from each asking a provider that has just failed.
	askAgainAfter = time.Second
)

// A tokenCache shares one OAuth token among all connections to a cluster. Unlike oauth2.ReuseTokenSource, it follows a
// rotated secret, and rides out a failure of the provider for as long as the last token is valid.
type tokenCache struct {
	settings *config.OAuth

	lock          pace.Lock
	token         string
	expiry, askAt time.Time
	lastSecret    string
	lastFailure   error
}

// get renews the token after three quarters of its life, and when the client secret has changed.
func (c *tokenCache) get(ctx context.Context) (string, error) {
	if c.settings.Token != nil {
		return c.settings.Token.Get(), nil
	}
	if err := c.lock.Lock(ctx); err != nil {
		return "", err
	}
	defer c.lock.Unlock()
	if secret := c.settings.ClientSecret.Get(); secret != c.lastSecret || !time.Now().Before(c.askAt) {
		fresh, err := c.fetch(ctx, secret)
		if ctx.Err() != nil { // one client has been closed, which is no failure to pass on to the others
			return "", ctx.Err()
		}
		now := time.Now()
		c.lastSecret, c.lastFailure, c.askAt = secret, err, now.Add(askAgainAfter)
		if err == nil {
			c.token, c.expiry = fresh.AccessToken, cmp.Or(fresh.Expiry, now.Add(unstatedLifetime))
			c.askAt = now.Add(c.expiry.Sub(now) / 4 * 3)
		}
	}
	if c.lastFailure != nil && !time.Now().Before(c.expiry) {
		return "", c.lastFailure
	}
	return c.token, nil
}

func (c *tokenCache) fetch(ctx context.Context, secret string) (*oauth2.Token, error) {
	ctx, cancel := context.WithTimeout(ctx, tokenTimeout)
	defer cancel()
	client := &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
		// A redirect would take the secret to an address that nobody has configured.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	request := clientcredentials.Config{
		TokenURL: c.settings.TokenURL, ClientID: c.settings.ClientID, ClientSecret: secret, Scopes: strings.Fields(c.settings.Scope),
	}
	token, err := request.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	if reply, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return nil, describeReply(reply, secret)
	} else if err != nil {
		// Kafka's client would take a network error in the chain for one of the broker's.
		return nil, errors.New("getting an OAuth token: " + err.Error())
	}
	return token, nil
}

// describeReply leaves out the body of a provider's error, which may repeat the request with its secret.
func describeReply(reply *oauth2.RetrieveError, secret string) error {
	status := reply.Response.StatusCode
	reason := strings.ReplaceAll(reply.ErrorCode+" "+reply.ErrorDescription, secret, "…")
	err := fmt.Errorf("the OAuth provider answers %d %.300s", status, cmp.Or(strings.Join(strings.Fields(reason), " "), http.StatusText(status)))
	if status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout {
		return err
	}
	return errkind.Mark(err, queue.ErrKafkaLogin)
}
