package config

import (
	"fmt"
	"net/url"
	"strings"
	"time"

	"tailrace/internal/secret"
)

// Alerts says where trouble is reported.
type Alerts struct {
	Webhook *secret.Text // nil for no alerts
	// LagOver is how late search may be, and how long other trouble may last, before it is reported.
	LagOver time.Duration
	// written is the URL or the name of its file, by which a reload tells a change.
	written string
}

func readAlerts(r *reader, n *node) Alerts {
	r.section(n, alertKeys)
	return Alerts{
		Webhook: r.secret(n, "webhook", nil, "", webhookURL),
		LagOver: r.duration(n.get("lag_over"), time.Minute, time.Second),
		written: r.text(r.winner(n.get("webhook"), n.get("webhook_file"))),
	}
}

// webhookURL is a cleaner whose error quotes nothing, since whoever has the URL can post.
func webhookURL(setting, text string) (string, error) {
	text = strings.TrimSpace(text)
	parsed, err := url.Parse(text)
	if text != "" && (err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "") {
		return "", fmt.Errorf("alerts.%s must be a URL that starts with https:// or http://", setting)
	}
	return text, nil
}
