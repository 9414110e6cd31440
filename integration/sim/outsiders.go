package sim

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"tailrace/integration/sim/fakesearch"
)

// raiseVersion is another program that writes a document again with a version from a clock that is ahead. The text stays
// the same, so the index is still right, but the engine refuses Tailrace's next write of that document.
func raiseVersion(engine *fakesearch.Engine, index string, id int) error {
	var read struct {
		Docs []struct {
			Source json.RawMessage `json:"_source"`
		}
	}
	err := send(engine, http.MethodPost, index+"/_mget", fmt.Sprintf(`{"ids": ["%d"]}`, id), &read)
	if err != nil || len(read.Docs) == 0 || read.Docs[0].Source == nil {
		return err
	}
	const action = `{"index": {"_id": "%d", "version": %d, "version_type": "external"}}`
	bulk := fmt.Sprintf(action+"\n%s\n", id, time.Now().Add(time.Minute).UnixMicro(), read.Docs[0].Source)
	return send(engine, http.MethodPost, index+"/_bulk", bulk, new(any))
}

// blockWrites is an operator who sets or lifts an index's write block.
func blockWrites(engine *fakesearch.Engine, index string, on bool) error {
	return send(engine, http.MethodPut, index+"/_settings", fmt.Sprintf(`{"index.blocks.write": %t}`, on), new(any))
}

// send makes a request that does not come from Tailrace. A refusal is no error, since the index may not exist yet.
func send(engine *fakesearch.Engine, method, path, body string, reply any) error {
	recorder := httptest.NewRecorder()
	engine.ServeHTTP(recorder, httptest.NewRequest(method, "/"+path, strings.NewReader(body)))
	return json.Unmarshal(recorder.Body.Bytes(), reply)
}
