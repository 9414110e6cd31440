package engine

import "testing"

func TestActionsKeepIDsAsText(t *testing.T) {
	got := string(Action{ID: []byte("a\"\n\x01"), Version: 7, Delete: true}.Append(nil))
	if want := `{"delete":{"_id":"a\"\n\u0001","version":7,"version_type":"external"}}` + "\n"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEachItemIsJudged(t *testing.T) {
	const applied = Verdict(-1)
	for item, want := range map[string]Verdict{
		`"index":{"status":201}`:  applied,
		`"delete":{"status":404}`: applied,
		`"delete":{"status":404,"error":{"type":"index_not_found_exception"}}`:                                      Retry,
		`"index":{"status":409,"error":{"type":"version_conflict_engine_exception"}}`:                               Outdated,
		`"index":{"status":429,"error":{"type":"es_rejected_execution_exception"}}`:                                 Retry,
		`"index":{"status":403,"error":{"type":"cluster_block_exception"}}`:                                         Retry,
		`"index":{"status":400,"error":{"type":"index_closed_exception"}}`:                                          Retry,
		`"index":{"status":400,"error":{"type":"illegal_argument_exception","reason":"no write index is defined"}}`: Retry,
		`"index":{"status":400,"error":{"type":"document_parsing_exception"}}`:                                      Rejected,
		`"index":{"status":503}`: Retry,
		``:                       Retry,
	} {
		refusals, err := readBulkReply([]byte(`{"errors":true,"items":[{`+item+`}]}`), 1)
		if err != nil {
			t.Fatal(err)
		}
		got := applied
		if refusals[0] != nil {
			got = refusals[0].Verdict()
		}
		if got != want {
			t.Errorf("%s: verdict %d, want %d", item, got, want)
		}
	}
}

func TestAReplyForFewerItemsAcknowledgesNone(t *testing.T) {
	for _, reply := range []string{`{"errors":false,"items":[{"index":{"status":201}}]}`, `{"errors":false}`, `<html>`, ``} {
		if _, err := readBulkReply([]byte(reply), 2); err == nil {
			t.Errorf("%q was accepted", reply)
		}
	}
}

func TestCurrentVersionIgnoresTheID(t *testing.T) {
	refusal := Error{Reason: "[current version [1]]: version conflict, current version [99] is higher or equal to the one provided [5]"}
	if got := refusal.CurrentVersion(); got != 99 {
		t.Errorf("got %d", got)
	}
}
