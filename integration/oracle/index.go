package oracle

import (
	"encoding/json"
	"fmt"
	"net/http"

	"tailrace/integration/servers"
)

// Index streams the documents that a search finds, without their _tailrace field.
func Index(search *servers.SearchServer, index string) Stream { return RoutedIndex(search, index, "") }

// wrongRouting is the field in which RoutedIndex gives a routing value that should be another.
const wrongRouting = "_routing"

// RoutedIndex is Index for documents that must be routed by one of their fields. DiffStreams reports each that is not.
// If field is empty, any routing will do.
func RoutedIndex(search *servers.SearchServer, index, field string) Stream {
	return func(visit func(string, Document) error) error {
		var page scrollPage
		defer func() { _, _ = search.Call(http.MethodDelete, "/_search/scroll", page.cursor("")) }()
		path, request := "/"+index+"/_search?scroll=2m", `{"size": 2000, "sort": ["_doc"]}`
		for {
			body, err := search.Call(http.MethodPost, path, request)
			if err != nil {
				return err
			}
			page = scrollPage{}
			if err := json.Unmarshal(body, &page); err != nil {
				return err
			}
			if page.Shards.Failed > 0 {
				return fmt.Errorf("%d shards of %s failed", page.Shards.Failed, index)
			}
			if len(page.Hits.Hits) == 0 {
				return nil
			}
			for _, hit := range page.Hits.Hits {
				delete(hit.Source, "_tailrace")
				if field != "" && (hit.Routing == "" || hit.Routing != textOf(hit.Source[field])) {
					hit.Source[wrongRouting], _ = json.Marshal(hit.Routing) // a string cannot fail
				}
				if err := visit(hit.ID, hit.Source); err != nil {
					return err
				}
			}
			path, request = "/_search/scroll", page.cursor(`, "scroll": "2m"`)
		}
	}
}

// textOf gives what a JSON string holds, and any other value as it is written.
func textOf(value json.RawMessage) string {
	text := string(value)
	_ = json.Unmarshal(value, &text) // it stays as it is unless the value is a string
	return text
}

type scrollPage struct {
	ScrollID string               `json:"_scroll_id"`
	Shards   struct{ Failed int } `json:"_shards"`
	Hits     struct {
		Hits []struct {
			ID      string   `json:"_id"`
			Routing string   `json:"_routing"`
			Source  Document `json:"_source"`
		}
	}
}

func (p *scrollPage) cursor(more string) string {
	return fmt.Sprintf(`{"scroll_id": %q%s}`, p.ScrollID, more)
}

// Collect reads a whole stream into memory, by id.
func Collect(stream Stream) (map[string]Document, error) {
	documents := map[string]Document{}
	return documents, stream(func(id string, document Document) error {
		documents[id] = document
		return nil
	})
}
