package alert

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unicode"

	"go.uber.org/zap"

	"tailrace/internal/pace"
)

const (
	postTimeout = 10 * time.Second
	// A post that fails is repeated after firstRetry, then twice as late each time, until the message is giveUpAfter old.
	firstRetry, longestRetry = time.Second, time.Minute
	giveUpAfter              = time.Hour
	maxTextRunes             = 3000
)

// A message waits to be posted.
type message struct {
	text string
	at   time.Time
}

// slackEscapes are the characters with which Slack writes links and mentions, such as <!channel>.
var slackEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// encode gives the body of a post. Names of tables and columns may hold any character, and none may act as markup.
func encode(text string) []byte {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
	if runes := []rune(text); len(runes) > maxTextRunes {
		text = string(runes[:maxTextRunes]) + "…"
	}
	body, _ := json.Marshal(map[string]any{"text": slackEscapes.Replace(text), "mrkdwn": false}) // plain data cannot fail
	return body
}

func newHTTPClient() *http.Client {
	return &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10},
		Timeout:   postTimeout,
		// Following a redirect would turn the POST into a GET, and hand the URL to another server as the referrer.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// deliver posts a message until the receiver has taken it, has refused it for good, or it is too old.
func (n *Notifier) deliver(ctx context.Context, m message) {
	for delay := firstRetry; ; delay = min(2*delay, longestRetry) {
		webhook := n.options.Settings().Webhook
		if webhook == nil {
			return
		}
		result := n.post(ctx, webhook.Get(), m.text)
		if result.problem == "" || ctx.Err() != nil {
			return
		}
		fields := []zap.Field{zap.Stringer("setting", webhook), zap.String("problem", result.problem)}
		if result.final || time.Since(m.at) > giveUpAfter {
			n.options.Logger.Error("an alert could not be posted, and is dropped", fields...)
			return
		}
		if delay == firstRetry {
			n.options.Logger.Warn("an alert could not be posted; trying again", fields...)
		}
		if pace.Sleep(ctx, max(delay, min(result.retryAfter, longestRetry))) != nil {
			return
		}
	}
}

// An outcome is how a post went. Its problem is empty for a success, and holds no part of the URL or of the reply.
type outcome struct {
	problem    string
	final      bool
	retryAfter time.Duration
}

func (n *Notifier) post(ctx context.Context, url, text string) outcome {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(encode(text)))
	if err != nil {
		return outcome{problem: "the URL is not valid", final: true}
	}
	request.Header.Set("Content-Type", "application/json")
	reply, err := n.client.Do(request)
	if err != nil {
		return outcome{problem: describeFailure(err)}
	}
	defer reply.Body.Close()
	code := reply.StatusCode
	if code/100 == 2 {
		return outcome{}
	}
	seconds, _ := strconv.ParseUint(reply.Header.Get("Retry-After"), 10, 16) // without it, the backoff decides
	return outcome{
		problem: fmt.Sprintf("the receiver answered %d", code), retryAfter: time.Duration(seconds) * time.Second,
		final: code < http.StatusInternalServerError && code != http.StatusTooManyRequests && code != http.StatusRequestTimeout,
	}
}

// describeFailure gives only the kind of an error. Its text would quote the URL, or at least the host.
func describeFailure(err error) string {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "the receiver's name cannot be resolved"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "the receiver's certificate is not trusted"
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return "the receiver has not answered in time"
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	return "the connection to the receiver failed"
}
