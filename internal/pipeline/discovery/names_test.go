package discovery

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/internal/config"
	"tailrace/internal/schema"
)

// withText gives a table with the key id and these text columns.
func withText(name string, columns ...string) *schema.Table {
	t := table(name, true)
	for _, column := range columns {
		t.Columns = append(t.Columns, schema.Column{Name: column, Kind: schema.Text})
	}
	return t
}

// discover gives the rules of a configuration without a prefix, and the text of the findings.
func discover(t *testing.T, previous []config.Index, tables ...*schema.Table) (rules []config.Index, said string) {
	t.Helper()
	settings := discovering()
	settings.Discover.Prefix = ""
	rules, found, err := Discover(t.Context(), settings, fakeCatalog(tables), previous)
	require.NoError(t, err)
	for _, each := range found {
		said += each.Text + "\n"
	}
	return rules, said
}

func indexesByTable(rules []config.Index) map[string]string {
	names := map[string]string{}
	for _, rule := range rules {
		names[rule.Table] = rule.Name
	}
	return names
}

func TestAwkwardTablesGetSafeNamesOrAreListed(t *testing.T) {
	long := "_" + strings.Repeat("表", 80)
	rules, said := discover(t, nil, withText("Order Details"), withText("_jobs"), withText("jobs"), withText("__"), withText(long),
		withText("a*"), withText("Twin"), withText("twin"))
	names := indexesByTable(rules)
	assert.Regexp(t, `^jobs_[0-9a-f]{8}$`, names["_jobs"])
	assert.Equal(t, map[string]string{
		"Order Details": "order_details", "_jobs": names["_jobs"], "jobs": "jobs", "__": "table", long: strings.Repeat("表", 73), "Twin": "twin",
	}, names)
	assert.Contains(t, said, `gets the index "order_details"`)
	assert.Regexp(t, `a\*.? gets no index`, said)
	assert.Regexp(t, `twin.? gets no index`, said)
}

func TestANewTableDoesNotTakeOverAnIndex(t *testing.T) {
	before, _ := discover(t, nil, withText("_jobs"), withText("twin"))
	after, _ := discover(t, before, withText("Twin"), withText("jobs"), withText("_jobs"), withText("twin"))
	names := indexesByTable(after)
	assert.Regexp(t, `^jobs_[0-9a-f]{8}$`, names["jobs"])
	assert.Equal(t, map[string]string{"_jobs": "jobs", "twin": "twin", "jobs": names["jobs"]}, names)

	alone, _ := discover(t, after, withText("jobs"))
	assert.Equal(t, names["jobs"], alone[0].Name, "it keeps its name when the plain one becomes free")
}

func TestAwkwardColumnsGetSafeNamesAndKeepThem(t *testing.T) {
	rules, said := discover(t, nil, withText("t", "_id", "_id_", "Order No.", "a", "a.b", "geo.lat", "geo.lon", "geo", "_own"))
	renames := map[string]string{"_id": "_id__", "Order No.": "Order No_", "a.b": "a_b", "geo": "geo_"}
	assert.Equal(t, renames, rules[0].Rename)
	assert.Contains(t, said, `becomes the field "Order No_"`)

	later, _ := discover(t, rules, withText("t", "_id", "a_b", "a.b"))
	renames["a_b"] = "a_b_"
	assert.Equal(t, renames, later[0].Rename)
}

func TestAnOrdinaryTableKeepsThePlainRule(t *testing.T) {
	users := withText("users", "name", "address.city", "password")
	rules, _, err := Discover(t.Context(), discovering(), fakeCatalog{users}, nil)
	require.NoError(t, err)
	assert.Equal(t, []config.Index{ruleFor(discovering(), users.Name)}, rules)
}

func TestSecretsAreLeftOutOfNewIndexesAndListed(t *testing.T) {
	hosts, sessions := withText("hosts", "tls_psk", "tls_psk_identity", "sessionid", "password"), withText("sessions", "session_key")
	hosts.Columns = append(hosts.Columns, schema.Column{Name: "session_id", Kind: schema.Integer})
	sessions.Indexes[0].Columns = []string{"session_key"}
	rules, said := discover(t, nil, hosts, sessions, withText("wp_options", "option_value", "autoload"), withText("wp_usermeta", "meta_key", "meta_value"),
		withText("wp_postmeta", "meta_key", "meta_value"), withText("product_options", "option_value"), withText("app_settings", "value"))
	excluded := map[string][]string{}
	for _, rule := range rules {
		excluded[rule.Table] = rule.Exclude
	}
	assert.Equal(t, map[string][]string{
		"hosts": {"tls_psk", "sessionid"}, "wp_options": {"option_value"}, "wp_usermeta": {"meta_value"},
		"wp_postmeta": nil, "product_options": nil, "app_settings": nil,
	}, excluded)
	for _, words := range []string{`"tls_psk", "sessionid"`, `left out: "password"`, `"option_value"`, `"meta_value"`, `its key "session_key"`, `are indexed: "value"`} {
		assert.Contains(t, said, words)
	}
	again, _ := discover(t, rules, hosts)
	assert.Equal(t, rules[:1], again)
}

func TestAnExistingIndexKeepsFieldsThatMayBeSecretsAndIsWarnedOf(t *testing.T) {
	previous := []config.Index{{Name: "hosts", Shape: config.Shape{Database: "shop", Table: "hosts", HideSecrets: true}}}
	rules, said := discover(t, previous, withText("hosts", "tls_psk"))
	assert.Equal(t, previous, rules)
	assert.Contains(t, said, `are indexed: "tls_psk"`)
}
