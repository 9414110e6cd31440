package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func rule(text string) string {
	return sourceLine + targetLine + "indexes:\n  p:\n    table: p\n    " + text
}

func withSource(text string) string { return "source:\n  " + text + "\n" + targetLine + indexLine }

func withTarget(text string) string { return sourceLine + "target: {" + text + "}\n" + indexLine }

// In these, hunter2 is a password.
var faults = []struct{ text, want string }{
	{"", "t.yaml: no source is given"},
	{"just words", "t.yaml:1: expected keys such as source:"},
	{sourceLine + indexLine, "no target is given"},
	{sourceLine + targetLine + "indexes: {}", "t.yaml:3: no index is given"},
	{minimal + "tables: a", "t.yaml:4: tables applies only without indexes"},
	{minimal + "prefix: A", `t.yaml:4: prefix "A": an index name must be in lower case`},
	{minimal + "spot_check: {rate: 0}", "t.yaml:4: spot_check.rate must be a whole number from 1"},
	{minimal + "spot_check: [20]", "t.yaml:4: spot_check must be"},
	{sourceLine + targetLine + "tables: '*'\nprefix: Shop_", `t.yaml:4: prefix "Shop_": an index name must be in lower case`},
	{minimal + "datadir: x", `t.yaml:4: unknown key "datadir" in the configuration; did you mean "data_dir"?`},
	{minimal + "log: {colour: x}", `unknown key "colour" in log; the keys here are format, level`},
	{minimal + "listen: a:1\nlisten: b:1", `t.yaml:5: "listen" is given twice, first on line 4`},
	{minimal + "---\nlisten: a:1", "t.yaml:4: a second YAML document"},
	{minimal + "queue:\n\tflush: sync", "t.yaml:5: not valid YAML: a tab in the indentation"},
	{minimal + "# caf\xe9", "t.yaml:4: this line is not UTF-8"},
	{minimal + "x-loop: &a [*a]", "an alias that repeats itself"},
	{minimal + "listen: 8470", "t.yaml:4: listen must be host:port"},
	{minimal + "queue: sync", "queue must be a map"},
	{minimal + "queue: {flush: snyc}", `must be one of async, sync, not "snyc"; did you mean "sync"?`},
	{minimal + "queue: {queues: 0}", "queue.queues must be a whole number from 1 to 1024"},
	{minimal + "queue: {max_disk: '1,5GB'}", "must be a size"},
	{minimal + "queue: {max_disk: 20}", "must be a size"},
	{minimal + "queue: {transient_pool: maybe}", "must be true or false"},
	{minimal + "verify: {every: 5}", "must be a time with its unit"},
	{minimal + "queue: {kafka: {brokers: [k1]}}", "must be host:port"},
	{minimal + "queue: {kafka: {brokers: ['k:1']}}\nconsumer: {mode: pop}", "t.yaml:5: consumer.mode: pop needs the embedded broker"},
	{minimal + "queue: {name: a.b}", "letters, digits, _ and -"},
	{minimal + "queue: {clusters: [{tls: true}]}", "queue.clusters needs brokers"},
	{minimal + "queue: {kafka: {brokers: ['k:1']}}\nconsumer: {allocate: hash}", "consumer.allocate: hash needs the embedded broker"},
	{minimal + "consumer: {allocate: nearby, room: east}", "needs consumer.queue_rooms"},
	{minimal + "consumer: {invisible_time: 200ms}", "t.yaml:4: consumer.invisible_time must be a time with its unit, such as 30s, 10m, 6h or 7d, and at least 500ms"},
	{minimal + "consumer: {invisible_time: 1d}", "t.yaml:4: consumer.invisible_time must be at most 12h"},
	{minimal + "consumer: {allocate: room}", "needs consumer.rooms"},
	{minimal + "tls: {cert: c.pem}", "tls needs both cert and key"},
	{minimal + "token: ${ABSENT}", "t.yaml:4: token uses ${ABSENT}, which is not set"},
	{minimal + "token: hunter2${", "write $${"},
	{minimal + "token: *hunter2", "t.yaml:4: not valid YAML: an alias of no anchor"},
	{minimal + "token: !hunter2", "put quotes around the value"},
	{minimal + "token: &hunter2", "put quotes around the value"},
	{minimal + "token: {hunter2}", "token must be a single value"},
	{minimal + "token: \"hunter2\\nx\"", "token must be one line"},
	{minimal + "token: hunter2: x", "t.yaml:4: not valid YAML"},
	{minimal + "token_file: hunter2", "cannot read the file that token_file names: no such file"},
	{withSource("url: postgres://u:hunter2@db/shop"), "t.yaml:2: source.url must start with mysql://"},
	{withSource("url: jdbc:postgresql://db/shop?password=hunter2"), "source.url must start with mysql://"},
	{withSource("url: jdbc:mysql:loadbalance://a:3306,b:3306/shop?user=u&password=hunter2"), "names several servers"},
	{withSource("url: jdbc:mysql://db/shop?user=u&trustCertificateKeyStorePassword=hunter2"), "the parameter trustCertificateKeyStorePassword"},
	{withSource("url: jdbc:mysql://db/shop?user=u&sslMode=VERIFY_CA"), "set source.tls.ca"},
	{withSource("url: u:hunter2@tcp(db)/shop?tls=custom"), "put any certificates under source.tls"},
	{withSource("url: mysql://u:hunter2/shop"), "source.url is not a valid URL"},
	{withSource("url: mysql://u:hunter2@db:99999/shop"), "the port of source.url"},
	{withSource("url: mysql://u@db/shop?password=hunter2"), "takes only the parameters"},
	{withSource("url: mysql://u:hunter2@/shop"), "source.url needs a host"},
	{withSource("url: mysql://db/shop"), "the source needs a user"},
	{withSource("url: mysql://u:hunter2@db"), `t.yaml:4: the table "p" is in no database`},
	{withSource("url: mysql://u:hunter2@db/shop\n  password: hunter2"), "t.yaml:3: source.url and source.password give the same setting"},
	{withSource("url:mysql://u:hunter2@db/shop"), "source must be a map"},
	{withTarget("url: 'http://es', password:hunter2"), "put a space after each colon"},
	{withTarget("url: 'http://es', password: a,hunter2"), "quotes around a value that holds a comma"},
	{withTarget("url: 'es:9200'"), "must start with http:// or https://"},
	{withTarget("url: 'http://a:1,b:2'"), "target.url is not a valid URL"},
	{withTarget("url: 'http://e:hunter2@es', api_key: hunter2"), "more than one login"},
	{withTarget("url: 'http://e:hunter2@a,http://e:other@b'"), "different logins"},
	{withTarget("url: 'http://es', tls: true"), "would have no effect"},
	{withTarget("url: 'https://es', tls: {ca: testdata/shop.yaml}"), "holds no certificate"},
	{withTarget("url: 'https://es', aws: {service: es}"), "target.aws needs region"},
	{sourceLine + targetLine + "indexes:\n  Products: {table: p}", `t.yaml:4: index "Products": an index name must be in lower case; write "products"`},
	{sourceLine + targetLine + "indexes: {_p: {table: p}}", "must not start with"},
	{sourceLine + targetLine + "indexes: {a/b: {table: p}}", "must not hold"},
	{sourceLine + targetLine + "indexes:\n  p:", "t.yaml:4: indexes.p needs table"},
	{sourceLine + targetLine + "indexes: {p: {table: a.b.c}}", "is not a table name"},
	{rule("colums: [a]"), `t.yaml:6: unknown key "colums" in indexes.p; did you mean "columns"?`},
	{rule("where: a\u00A0IS NULL"), "t.yaml:6: indexes.p.where: a no-break"},
	{rule("where:\u00A0a"), "t.yaml:6: a no-break"},
	{rule("where:"), "indexes.p.where is empty"},
	{rule("columns:"), "has an empty entry"},
	{"```yaml\n" + minimal + "```", "t.yaml:1: this line is a Markdown code fence"},
	{rule("columns: []"), "is an empty list"},
	{rule("columns: [a,\n      a]"), `t.yaml:7: indexes.p.columns lists "a" twice`},
	{rule("columns: [a]\n    exclude: [b]"), "both columns and exclude"},
	{rule("rename: {a: c}\n    fields: {c: '1'}"), `both make the field "c"`},
	{rule("rename: {a: _id}"), "is reserved"},
	{rule("fields: {n: CONCAT(a, b)}"), "quotes around a value that holds a comma"},
	{rule("routing:"), "indexes.p needs routing, such as routing: tenant"},
	{rule("routing: [a, b]"), "indexes.p.routing must be a single value"},
	{rule("mapping: {_routing: {required: true}}"), "t.yaml:6: indexes.p.mapping._routing needs routing"},
	{rule("settings: {blocks.write: true}"), `t.yaml:6: indexes.p.settings.blocks.write would block`},
	{rule("settings: {index: {blocks: {read: false, read_only: 'true'}}}"), `settings.index.blocks.read_only would block`},
	{rule("aliases: [All]"), `t.yaml:6: alias "All": an index name must be in lower case`},
	{rule("aliases: [all, p]"), `t.yaml:6: the alias "p" is also the name of an index`},
	{rule("aliases: [q]\n  q: {table: q}\nprefix: a_"), `the alias "a_q" is also the name of an index`},
	{rule("generated: [ml.*]"), `"ml.*" is not a field`},
	{rule("generated: [_tailrace.parents]"), `the field name "_tailrace" is reserved`},
	{rule("mapping: {a: keyword}"), "such as {type: keyword}"},
	{rule("embed: {b: {table: b, mapping: {}}}"), `unknown key "mapping" in indexes.p.embed.b`},
	{rule("embed: {b: {table: b, nested: true}}"), "needs many: true"},
}

func TestFaultsNameTheirPlaceAndFixButNoPassword(t *testing.T) {
	for _, c := range faults {
		_, err := Parse("t.yaml", []byte(c.text), env())
		var located *Error
		if assert.ErrorAs(t, err, &located, c.text) {
			assert.Contains(t, err.Error(), c.want)
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestLimits(t *testing.T) {
	_, err := Parse("t.yaml", []byte(minimal+"#"+strings.Repeat("x", maxFileBytes)), env())
	assert.ErrorContains(t, err, "larger than 4 MiB")

	multiplying := "x-0: &a0 [x]\n"
	for i := range 40 {
		multiplying += fmt.Sprintf("x-%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	_, err = Parse("t.yaml", []byte(multiplying), env())
	assert.ErrorContains(t, err, "more than 500000 values")
}

func TestARuleNamesNoMoreColumnsThanATableCanHave(t *testing.T) {
	for key, entry := range map[string]string{"rename": "c%d: f%[1]d", "fields": "f%d: '1'", "columns": "- c%d"} {
		var text strings.Builder
		text.WriteString(key + ":\n")
		for i := range maxColumns {
			fmt.Fprintf(&text, "      "+entry+"\n", i)
		}
		_, err := Parse("t.yaml", []byte(rule(text.String())), env())
		assert.NoError(t, err)
		fmt.Fprintf(&text, "      "+entry+"\n", maxColumns)
		_, err = Parse("t.yaml", []byte(rule(text.String())), env())
		assert.ErrorContains(t, err, "indexes.p."+key+" has more than 4096 entries")
	}
}

func TestNearestCountsLettersNotBytes(t *testing.T) {
	if got := Nearest("商品の名前と値段", []string{"id", "商品の名前や値段"}) + Nearest("商品の名前", []string{"id"}); got != `; did you mean "商品の名前や値段"?` {
		t.Errorf("got %q", got)
	}
}
