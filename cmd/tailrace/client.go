package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"tailrace/internal/config"
	"tailrace/internal/secret"
)

const (
	// maxReplyBytes bounds a reply, or a line of a stream. It leaves room for the largest row, in base64.
	maxReplyBytes  = 256 << 20
	maxErrorBytes  = 64 << 10
	connectTimeout = 5 * time.Second
	// replyTimeout bounds a call whose context has no deadline.
	replyTimeout = time.Minute
)

// errUnreachable marks a request that got no answer, as when `run` is still starting.
var errUnreachable = errors.New("cannot reach Tailrace")

// An apiError is a reply with a status other than 2xx.
type apiError struct {
	Status  int
	Message string
	Body    []byte
}

func (e *apiError) Error() string { return e.Message }

// An apiClient talks to a running `tailrace run`.
type apiClient struct {
	settings *config.Client
	http     *http.Client
}

// addClientFlags gives a command and its subcommands the flags that newAPIClient reads.
func addClientFlags(command *cobra.Command) {
	config.AddClientFlags(command.PersistentFlags())
	usesSettings(command, config.FileKey, "url", "ca", "token", "token_file")
}

func newAPIClient(command *cobra.Command) (*apiClient, error) {
	settings, err := config.LoadClient(command.Flags(), os.LookupEnv)
	if err != nil {
		return nil, err
	}
	return newClientOf(settings), nil
}

func newClientOf(settings *config.Client) *apiClient {
	return &apiClient{settings: settings, http: &http.Client{
		Transport: secret.NewTransport(&http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSHandshakeTimeout: connectTimeout,
			DisableKeepAlives:   true,
		}, settings.TLS.Get),
		// The API never redirects, and following one would turn a POST into a GET.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// call sends body as JSON and decodes the answer into reply; either may be nil. The path is escaped already, and
// may have a query. A call that may take over a minute needs a context with a deadline.
func (c *apiClient) call(ctx context.Context, method, path string, body, reply any) error {
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, replyTimeout)
		defer cancel()
	}
	response, err := c.send(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if reply == nil {
		return nil
	}
	text, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	if err != nil {
		return c.explain(ctx, err)
	}
	if len(text) > maxReplyBytes {
		return fmt.Errorf("the reply from %s is larger than %d MiB", c.settings.URL, maxReplyBytes>>20)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(reply); err != nil {
		return fmt.Errorf("the reply from %s is not Tailrace's (%w); check --url", c.settings.URL, err)
	}
	return nil
}

// stream hands each line of an NDJSON reply to each as it arrives, with no time limit. A line is valid only during
// that call. A line with nothing but "error" ends the stream with that error, and so does a broken connection.
func (c *apiClient) stream(ctx context.Context, method, path string, body any, each func(line json.RawMessage) error) error {
	response, err := c.send(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	lines := bufio.NewScanner(response.Body)
	lines.Buffer(nil, maxReplyBytes)
	for lines.Scan() {
		line := bytes.TrimSpace(lines.Bytes())
		if len(line) == 0 {
			continue
		}
		if !json.Valid(line) {
			if lines.Err() != nil {
				break // the connection broke within this line
			}
			return fmt.Errorf("the reply from %s is not Tailrace's (a line is not JSON); check --url", c.settings.URL)
		}
		var only map[string]string
		if bytes.HasPrefix(line, []byte(`{"error"`)) && json.Unmarshal(line, &only) == nil && len(only) == 1 && only["error"] != "" {
			return errors.New(only["error"])
		}
		if err := each(line); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a line from %s is larger than %d MiB", c.settings.URL, maxReplyBytes>>20)
	}
	return c.explain(ctx, lines.Err())
}

func (c *apiClient) send(ctx context.Context, method, path string, body any) (*http.Response, error) {
	var payload []byte
	if body != nil {
		var err error
		if payload, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.settings.URL.String()+path, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	if method != http.MethodGet {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.settings.Token != nil {
		request.Header.Set("Authorization", "Bearer "+c.settings.Token.Get())
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	if response.StatusCode/100 == 2 {
		return response, nil
	}
	defer func() { _ = response.Body.Close() }()
	return nil, c.refusal(response)
}

func (c *apiClient) refusal(response *http.Response) *apiError {
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // the status is enough if the body breaks off
	var reply struct {
		Error string `json:"error"`
	}
	if json.Unmarshal(text, &reply) != nil || reply.Error == "" {
		reply.Error = fmt.Sprintf("%s answered %s", c.settings.URL, response.Status)
		if response.StatusCode != http.StatusUnauthorized {
			reply.Error += "; check that this is Tailrace's address, with the right one of http:// and https://"
		}
	}
	if response.StatusCode == http.StatusUnauthorized {
		reply.Error += "; give the token of `tailrace run` with --token or TAILRACE_TOKEN"
		if c.settings.Token != nil {
			reply.Error += " (the one in " + c.settings.Token.Setting() + " was refused)"
		}
		if c.settings.NoToken != nil {
			reply.Error += fmt.Sprintf(" (%v)", c.settings.NoToken)
		}
	}
	return &apiError{Status: response.StatusCode, Message: reply.Error, Body: text}
}

// explain turns a transport error into a line that says what to do.
func (c *apiClient) explain(ctx context.Context, err error) error {
	address := c.settings.URL
	untrusted, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("no answer from Tailrace at %s: %w", address, ctx.Err())
	case isUntrusted:
		return fmt.Errorf("the certificate of %s is not trusted (%w); give its authority with --ca", address, untrusted.Err)
	case errors.Is(err, http.ErrSchemeMismatch):
		return fmt.Errorf("%s does not serve HTTPS; use http://", address)
	case errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Errorf("%w at %s: nothing listens there; start `tailrace run`, or give its address with --url", errUnreachable, address)
	}
	if cause := errors.Unwrap(err); cause != nil {
		err = cause // without the method and the URL again
	}
	return fmt.Errorf("%w at %s: %w", errUnreachable, address, err)
}
