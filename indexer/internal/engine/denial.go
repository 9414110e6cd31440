package engine

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

// readRefusal makes the error for an answer with a status of 300 or more.
func (x *exchange) readRefusal(response *esapi.Response, body []byte) *Error {
	var reply struct {
		Error Error
		// Message is where Amazon OpenSearch Service, and other gateways in front of an engine, give their own reason.
		Message string
	}
	_ = json.Unmarshal(body, &reply) // a proxy's page has only its status to tell
	e := &reply.Error
	e.Status, e.request = response.StatusCode, x.kind
	denied := e.Status == http.StatusUnauthorized || e.Status == http.StatusForbidden
	if e.Type == "" && e.Reason == "" && (denied || x.kind != dataRequest) {
		e.Reason, e.fromGateway = withoutCredentials(reply.Message, x.sent), true
	}
	switch {
	case denied:
		e.fix = denialFix(e, x.client.signer.loginFix())
	case e.Type != "":
	case e.Status < http.StatusBadRequest && x.node.Scheme == "http" && strings.HasPrefix(response.Header.Get("Location"), "https://"):
		e.fix = "start target.url with https://, to which the server redirects"
	case e.Status < http.StatusBadRequest, e.Status == http.StatusNotFound, e.Status == http.StatusMethodNotAllowed:
		e.fix = addressFix
	}
	return e
}

// echoedRequest is where AWS starts to quote the request, with its session token or its Authorization header.
var echoedRequest = regexp.MustCompile(`(?is)(\n|The Canonical String|The String-to-Sign|x-amz-security-token|Authorization( header)?\s*[=:]).*`)

// withoutCredentials gives the part of a gateway's message that is safe to log. sent are the request's headers.
func withoutCredentials(message string, sent http.Header) string {
	_, login, _ := strings.Cut(sent.Get("Authorization"), " ")
	for _, credential := range []string{strings.TrimRight(login, "="), sent.Get("X-Amz-Security-Token")} {
		if credential != "" {
			message = strings.ReplaceAll(message, credential, "...")
		}
	}
	return strings.TrimRight(echoedRequest.ReplaceAllString(message, ""), ". ")
}

var (
	grantedBy    = regexp.MustCompile(`granted by the (index|cluster) privileges \[([^\]]+)\]`) // Elasticsearch
	noPermission = regexp.MustCompile(`^no permissions for \[([^\]]+)\]`)                       // OpenSearch
)

// denialFix says what to do about a 401 or a 403, or is empty.
func denialFix(e *Error, loginFix string) string {
	switch {
	case !e.fromGateway && e.Status == http.StatusForbidden, strings.HasPrefix(e.Reason, "Your request: "): // AWS lacks that API
		return ""
	case strings.Contains(e.Reason, "anonymous is not authorized"):
		return "set target.aws.region, so that requests are signed, or allow this address in the domain's access policy"
	case strings.Contains(e.Reason, "is not authorized to perform"):
		return "allow that role es:ESHttp* on the domain, in its IAM policy or in the domain's access policy"
	case strings.HasPrefix(e.Reason, "Signature expired"), strings.HasPrefix(e.Reason, "Signature not yet current"):
		return "correct this machine's clock"
	}
	return loginFix
}

// privilegeFix names the privilege that the reason of a security_exception asks for.
func privilegeFix(reason string) string {
	const all = "the privileges manage, read and write on the index's name followed by *"
	if match := noPermission.FindStringSubmatch(reason); match != nil {
		return "give the user a role with the permission " + match[1] + ". Tailrace needs indices_all on the index's name followed by *, " +
			"and the cluster permissions cluster_composite_ops, cluster_monitor and indices:data/read/scroll*"
	}
	match := grantedBy.FindStringSubmatch(reason)
	if match == nil {
		return "give the user " + all
	}
	sufficient := strings.Split(match[2], ",")
	if match[1] == "cluster" {
		return "give the user the cluster privilege " + sufficient[0] // the narrowest comes first
	}
	documented := slices.IndexFunc(sufficient, func(name string) bool { return name == "manage" || name == "read" || name == "write" })
	return "give the user the index privilege " + sufficient[max(documented, 0)] + ". Tailrace needs " + all
}
