package config

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"regexp"
	"strings"
)

// OpenSearchServerless is why Amazon OpenSearch Serverless is refused, with the fix.
const OpenSearchServerless = "Amazon OpenSearch Serverless is not supported: it has no refresh and no scroll, so Tailrace could " +
	"neither tell when a change is searchable nor find the documents to delete. To fix it: use a domain of Amazon OpenSearch Service"

var (
	openSearchServerlessHost = regexp.MustCompile(`(?i)\.aoss(-fips)?\.(amazonaws\.com(\.cn)?|[a-z0-9-]+\.on\.aws)\.?$`)
	hostName                 = regexp.MustCompile(`^[\w-]+(\.[\w-]+)+$`)
)

// readTargetAddresses reads target.url or target.cloud_id, and gives the node that it has used. A flag or a variable
// for one replaces the file's value of the other.
func readTargetAddresses(r *reader, n *node) (at *node, addresses []address) {
	at, cloud := n.get("url"), n.get("cloud_id")
	if cloud != nil && at != nil && (at.kind == cloud.kind && at.text == "" || at.layer < cloud.layer) { // the chart's default is empty
		at = nil
	}
	switch {
	case at == nil && cloud == nil:
		r.failf(n, "no target is given; set target.url, --target or TAILRACE_TARGET to %s, or set target.cloud_id", targetExample)
	case at == nil:
		return cloud, []address{{URL: readCloudID(r, cloud)}}
	case cloud != nil && cloud.layer == at.layer:
		r.failf(cloud, "target.url and target.cloud_id both say where the search engine is; keep one")
	}
	addresses = readHTTPAddresses(r, at, targetExample)
	for _, found := range addresses {
		if openSearchServerlessHost.MatchString(found.Hostname()) {
			r.failf(at, "%s", OpenSearchServerless)
		}
	}
	return at, addresses
}

// readCloudID decodes LABEL:BASE64, which holds DOMAIN[:PORT]$ELASTICSEARCH[:PORT]$KIBANA. The decoder of
// go-elasticsearch is private to its root client. The error quotes nothing, since the value may be a misplaced API key.
func readCloudID(r *reader, n *node) *url.URL {
	text := strings.TrimSpace(r.text(n))
	encoded := text[strings.LastIndex(text, ":")+1:]
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	domain, rest, _ := strings.Cut(strings.TrimSpace(string(decoded)), "$")
	cluster, _, _ := strings.Cut(rest, "$")
	domain, domainPort, _ := strings.Cut(domain, ":")
	cluster, port, _ := strings.Cut(cluster, ":")
	host, port := cluster+"."+domain, cmp.Or(port, domainPort, "443")
	switch {
	case strings.Contains(text, "://"):
		r.failf(n, "target.cloud_id is a URL; give it as target.url instead")
	case err != nil || !hostName.MatchString(host) || !validPort(port, 1):
		r.failf(n, "target.cloud_id is not a Cloud ID; copy all of it, as in NAME:dXMtZWFzdC0x..., from the deployment's page in Elastic Cloud")
	case port != "443":
		host += ":" + port
	}
	return &url.URL{Scheme: "https", Host: host}
}

func readAWS(r *reader, n *node) *AWS {
	if r.section(n, awsKeys) == nil {
		return nil
	}
	service := n.get("service")
	if strings.EqualFold(strings.TrimSpace(r.text(service)), "aoss") { // earlier releases accepted it
		r.failf(service, "%s", OpenSearchServerless)
	}
	return &AWS{Region: r.required(n, "region", "eu-west-1"), Service: r.choice(service, "es")}
}
