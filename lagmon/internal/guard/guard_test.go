package guard

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestRule(t *testing.T) {
	local, token := Rule{Loopback: true}, Rule{Token: "secret", Loopback: true}
	for _, c := range []struct {
		name, host string
		rule       Rule
		headers    []string
		want       int
	}{
		{"loopback", "127.0.0.1:8470", local, nil, 200},
		{"localhost", "LocalHost", local, nil, 200},
		{"IPv6", "[::1]:8470", local, nil, 200},
		{"own page", "localhost:8470", local, []string{"Origin", "http://localhost:8470"}, 200},
		{"rebound name", "shop.example:8470", local, []string{"Sec-Fetch-Site", "same-origin"}, 403},
		{"name that starts like loopback", "127.0.0.1.shop.example", local, nil, 403},
		{"another site", "localhost:8470", local, []string{"Sec-Fetch-Site", "cross-site"}, 403},
		{"another port", "localhost:8470", local, []string{"Sec-Fetch-Site", "same-site"}, 403},
		{"old browser", "localhost:8470", local, []string{"Origin", "http://localhost:3000"}, 403},
		{"sandboxed page", "localhost:8470", local, []string{"Origin", "null"}, 403},
		{"open address without a token", "localhost:8470", Rule{}, []string{"Authorization", "Bearer "}, 403},
		{"token missing on loopback", "localhost:8470", token, nil, 401},
		{"wrong token", "localhost:8470", token, []string{"Authorization", "Bearer secre"}, 401},
		{"wrong scheme", "localhost:8470", token, []string{"Authorization", "Basic secret"}, 401},
		{"token behind a proxy", "shop.example", token, []string{"Authorization", "bearer secret"}, 200},
		{"token from another site", "localhost", token, []string{"Authorization", "Bearer secret", "Origin", "http://shop.example"}, 403},
	} {
		request, reply := httptest.NewRequest(http.MethodGet, "http://"+c.host+"/", nil), httptest.NewRecorder()
		for i := 0; i < len(c.headers); i += 2 {
			request.Header.Set(c.headers[i], c.headers[i+1])
		}
		reached := false
		c.rule.Wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached = true })).ServeHTTP(reply, request)
		if reply.Code != c.want || reached != (c.want == 200) {
			t.Errorf("%s: got %d, want %d", c.name, reply.Code, c.want)
		}
	}
}

func TestBodyOfUnknownLengthIsCut(t *testing.T) {
	body := io.MultiReader(strings.NewReader(strings.Repeat("x", MaxBody+1)))
	var err error
	Rule{Loopback: true}.Wrap(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, err = io.ReadAll(r.Body) })).
		ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "http://localhost/", body))
	if err == nil {
		t.Fatal("the whole body was read")
	}
}
