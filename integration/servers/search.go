package servers

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

// SearchServer is a running Elasticsearch or OpenSearch.
type SearchServer struct {
	URL     string // without credentials or a final slash
	Flavor  Flavor // FlavorElasticsearch or FlavorOpenSearch
	Version string

	secure bool
	box    *sandbox // nil unless this process started the server
	docker string   // the container helper, or ""
}

var searchClient = &http.Client{Timeout: 3 * time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: 32}}

// ConnectSearch uses an engine that is already running.
func ConnectSearch(url string) (*SearchServer, error) {
	server := &SearchServer{URL: strings.TrimRight(url, "/")}
	if err := server.identify(); err != nil {
		return nil, fmt.Errorf("search engine at %s: %w", url, err)
	}
	return server, nil
}

// identify asks the node, since Elasticsearch's core build does not answer GET /.
func (s *SearchServer) identify() error {
	if _, err := s.Call(http.MethodGet, "/_cluster/health?wait_for_status=yellow&timeout=5s", ""); err != nil {
		return err
	}
	body, err := s.Call(http.MethodGet, "/_nodes/_local/plugins", "")
	if err != nil {
		return err
	}
	var reply struct {
		Nodes map[string]struct{ Version string }
	}
	if err := json.Unmarshal(body, &reply); err != nil {
		return err
	}
	for _, node := range reply.Nodes {
		s.Version = node.Version
	}
	s.Flavor = FlavorElasticsearch
	if strings.Contains(string(body), "opensearch_version") {
		s.Flavor = FlavorOpenSearch
	}
	return nil
}

// IsOpenSearch reports whether the engine is OpenSearch.
func (s *SearchServer) IsOpenSearch() bool { return s.Flavor == FlavorOpenSearch }

// Request sends JSON with every privilege, and returns the reply's status and body.
func (s *SearchServer) Request(method, path, body string) (int, []byte, error) {
	request, err := http.NewRequest(method, s.URL+path, strings.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if s.secure {
		request.SetBasicAuth(adminUser, adminPassword)
	}
	response, err := searchClient.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	return response.StatusCode, reply, err
}

// Call is Request, with any status but success as an error.
func (s *SearchServer) Call(method, path, body string) ([]byte, error) {
	status, reply, err := s.Request(method, path, body)
	if err == nil && status >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: status %d: %.500s", method, path, status, reply)
	}
	return reply, err
}

// Do is Call, and fails the test on an error.
func (s *SearchServer) Do(t testing.TB, method, path, body string) []byte {
	t.Helper()
	reply, err := s.Call(method, path, body)
	must(t, err)
	return reply
}

// NewIndexName returns a new name. Every index whose name starts with it is deleted when the test ends.
func (s *SearchServer) NewIndexName(t testing.TB) string {
	t.Helper()
	name := UniqueName("i")
	t.Cleanup(func() {
		// The engines refuse to delete by wildcard.
		listed, _ := s.Call(http.MethodGet, "/_cat/indices/"+name+"*?h=index&expand_wildcards=all&format=txt", "")
		indexes := strings.Fields(string(listed))
		for len(indexes) > 0 {
			some := indexes[:min(len(indexes), 30)]
			indexes = indexes[len(some):]
			_, _ = s.Call(http.MethodDelete, "/"+strings.Join(some, ","), "")
		}
	})
	return name
}

// Close ends an engine that StartSearch started, and removes its data.
func (s *SearchServer) Close() {
	if s.box != nil {
		s.box.close(s.docker != "")
	}
}
