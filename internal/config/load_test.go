package config

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"tailrace/internal/secret"
)

const (
	sourceLine = "source: {url: 'mysql://u@db/shop'}\n"
	targetLine = "target: {url: 'http://es:9200'}\n"
	indexLine  = "indexes: {p: {table: p}}\n"
	minimal    = sourceLine + targetLine + indexLine
)

// env takes NAME=value pairs.
func env(pairs ...string) Env {
	return func(name string) (string, bool) {
		for _, pair := range pairs {
			if value, found := strings.CutPrefix(pair, name+"="); found {
				return value, true
			}
		}
		return "", false
	}
}

func parse(t *testing.T, text string, pairs ...string) *Config {
	t.Helper()
	c, err := Parse("t.yaml", []byte(text), env(pairs...))
	require.NoError(t, err, text)
	return c
}

func commandLine(t *testing.T, args ...string) *pflag.FlagSet {
	flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
	AddCommonFlags(flags)
	AddFlags(flags)
	AddClientFlags(flags)
	require.NoError(t, flags.Parse(args))
	return flags
}

func write(t *testing.T, path, text string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
}

func sample(t testing.TB) string {
	text, err := os.ReadFile("testdata/shop.yaml")
	require.NoError(t, err)
	return string(text)
}

func TestWholeFile(t *testing.T) {
	c, err := Load(commandLine(t, "--config", "testdata/shop.yaml"), env("PW=pw", "KEY=k"))
	require.NoError(t, err)
	rules, err := json.Marshal(c.Indexes)
	require.NoError(t, err)
	assert.JSONEq(t, `[{"name": "products", "database": "shop", "table": "products", "id": ["sku"], "columns": ["sku", "title"],
		"rename": {"title": "name"}, "where": "deleted_at IS NULL AND label <> 'café'", "fields": [{"name": "in_stock", "sql": "stock > 0"}],
		"mapping": {"name": {"type": "text", "analyzer": "english"}}, "settings": {"number_of_shards": 3},
		"embeds": [{"name": "brand", "database": "other", "table": "brands", "join": "brands.id = products.brand_id"},
			{"name": "tags", "database": "shop", "table": "tags", "through": "product_tags", "many": true, "value": "name"}]},
		{"name": "orders", "database": "shop", "table": "orders_*", "exclude": ["cost"]}]`, string(rules))
	assert.True(t, c.Indexes[0].Adopt)
	c.Indexes, c.loading = nil, loading{}
	assert.Equal(t, &Config{
		File:    "testdata/shop.yaml",
		Source:  Source{Network: "tcp", Address: "db:3306", User: "tailrace", Password: secret.Fixed("source.url", "pw"), Database: "shop", CopyRate: 20000, MaxConnections: 6},
		Target:  Target{URLs: []*url.URL{{Scheme: "http", Host: "search:9200"}}, APIKey: secret.Fixed("target.api_key", "k")},
		DataDir: "testdata/state", Listen: "0.0.0.0:9000", Token: secret.Fixed("token", "k"), Alerts: Alerts{LagOver: time.Minute},
		Queue:     Queue{Name: "tailrace-shop", SyncFlush: true, MaxDisk: 2 << 30, Queues: 4, Retention: 7 * 24 * time.Hour},
		Consumer:  Consumer{Mode: "pop", Allocate: "config", Queues: []int{0, 3}, Within: "average", VirtualNodes: 10, InvisibleTime: 30 * time.Second, Rate: 500},
		SpotCheck: SpotCheck{Rate: 20, Repair: true},
		Verify:    Verify{Every: 6 * time.Hour, Rate: 100, Repair: true},
		Log:       Log{Format: "json", Level: "debug"},
	}, c)
}

func TestDefaults(t *testing.T) {
	c, err := Parse("/etc/t.yaml", []byte(minimal+"queue:\ntoken:\n"), env())
	require.NoError(t, err)
	assert.Equal(t, []any{"tailrace-data", "127.0.0.1:8470", 4}, []any{c.DataDir, c.Listen, c.Source.MaxConnections})
	assert.Equal(t, Queue{TransientPool: true, MaxDisk: 20 << 30, Queues: 8, Retention: 72 * time.Hour, Name: "tailrace-shop"}, c.Queue)
	assert.Equal(t, Consumer{Mode: "push", Allocate: "average", Within: "average", VirtualNodes: 10, InvisibleTime: 15 * time.Second}, c.Consumer)
}

func TestFileReadsTheSameHoweverSaved(t *testing.T) {
	clean := sample(t)
	variants := []string{"\uFEFF" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"),
		strings.ReplaceAll(clean, "\n", " # note\n"), clean + "\t\n---\n", clean + "\x1A"}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		wide, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		require.NoError(t, err)
		variants = append(variants, wide)
	}
	for i, text := range variants {
		assert.Equal(t, parse(t, clean, "PW=", "KEY="), parse(t, text, "PW=", "KEY="), "variant %d", i)
	}
}

func TestAnchorsAndMerges(t *testing.T) {
	c := parse(t, sourceLine+targetLine+"x-base: &base {table: a, exclude: [cost]}\nindexes:\n  a: *base\n  b: {table: b, <<: *base}\n")
	assert.Equal(t, []string{"a", "b"}, []string{c.Indexes[0].Table, c.Indexes[1].Table})
	assert.Equal(t, []string{"cost"}, c.Indexes[1].Exclude)
}

func TestVariablesInEveryKindOfValue(t *testing.T) {
	c := parse(t, sourceLine+targetLine+"queue: {queues: ${N}, transient_pool: ${NO}}\ntoken: $${N}$x${N}\n"+
		"indexes:\n  p_${N}: {table: '`a.b`.`c``d`', settings: {n: ${N}, s: '${N}', b: ${NO}}}\n", "N=3", "NO=false")
	assert.Equal(t, []any{3, false, "${N}$x3"}, []any{c.Queue.Queues, c.Queue.TransientPool, c.Token.Get()})
	index := c.Indexes[0]
	assert.Equal(t, []string{"p_3", "a.b", "c`d", `{"b":false,"n":3,"s":"3"}`}, []string{index.Name, index.Database, index.Table, string(index.Settings)})
}

func TestNumbersStayExact(t *testing.T) {
	c := parse(t, sourceLine+targetLine+"indexes: {p: {table: p, settings: {a: [18446744073709551616, 0.10000000000000000001, 1e400, +.5, 0x1F, 1_000, 007, 2024-01-02, no, ~, '1']}}}")
	assert.Equal(t, `{"a":[18446744073709551616,0.10000000000000000001,1e400,0.5,31,1000,"007","2024-01-02","no",null,"1"]}`, string(c.Indexes[0].Settings))
}

func TestSpecialSpaceInsideAnSQLStringIsKept(t *testing.T) {
	assert.Equal(t, "a = '1\u00A0kg'", parse(t, rule("where: a = '1\u00A0kg'")).Indexes[0].Where)
}

func TestKafka(t *testing.T) {
	kafka := parse(t, minimal+"queue:\n  kafka: {brokers: ${K}, tls: true, sasl: {mechanism: SCRAM-SHA-512, user: u, password: ${PW}}}", "K=a:1, b:2", "PW=,}").Queue.Kafka
	assert.Equal(t, []string{"a:1", "b:2"}, kafka.Brokers)
	assert.Equal(t, &SASL{Mechanism: "scram-sha-512", User: "u", Password: secret.Fixed("queue.kafka.sasl.password", ",}")}, kafka.SASL)
	assert.NotNil(t, kafka.TLS)
}

func TestOriginFindsLines(t *testing.T) {
	index := parse(t, sample(t), "PW=", "KEY=").Indexes[0]
	for _, c := range []struct {
		key, item string
		line      int
	}{{"columns", "title", 31}, {"columns", "absent", 29}, {"rename", "title", 32}, {"exclude", "", 26}} {
		assert.EqualError(t, index.Origin.Errorf(c.key, c.item, "bad %d", 1), fmt.Sprintf("t.yaml:%d: bad 1", c.line))
	}
	assert.EqualError(t, index.Embeds[1].Origin.Errorf("value", "", "bad"), "t.yaml:44: bad")
	assert.EqualError(t, Origin{}.Errorf("table", "", "bad"), "bad")
}

func TestFormWithoutAFile(t *testing.T) {
	t.Chdir(t.TempDir())
	c, err := Load(commandLine(t, "--source", "mysql://u:${p}@db/shop", "--tables", "a, b", "--transient-pool=false"),
		env("TAILRACE_TARGET=http://es", "TAILRACE_PREFIX=shop_", "TAILRACE_LISTEN="))
	require.NoError(t, err)
	assert.Equal(t, &Discover{Tables: []string{"a", "b"}, Prefix: "shop_", Origin: Origin{File: "--tables"}}, c.Discover)
	assert.Equal(t, []any{"${p}", DefaultListen, false}, []any{c.Source.Password.Get(), c.Listen, c.Queue.TransientPool})

	_, err = Load(commandLine(t), env())
	assert.ErrorContains(t, err, "there is no tailrace.yaml here and no --source")
	_, err = Load(commandLine(t, "--config", "absent.yaml"), env())
	assert.ErrorContains(t, err, "absent.yaml: cannot read the configuration: no such file")
	_, err = Load(commandLine(t), env("TAILRACE_CONFIG_YAML="+minimal, "TAILRACE_MAX_DISK=lots"))
	assert.ErrorContains(t, err, "TAILRACE_MAX_DISK: queue.max_disk must be a size")
}

func TestFlagsBeatVariablesBeatTheFile(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "etc/t.yaml", "source: {url: 'mysql://u:old@db/shop', copy_rate: 1, max_connections: 1}\n"+
		"target: {url: 'http://es', user: e, password_file: pw}\n"+indexLine+"token: ${UNSET}\nqueue: {queues: 1}\n")
	write(t, "etc/pw", "beside the file\r\n")
	write(t, "pw", "in the working directory\n")
	c, err := Load(commandLine(t, "--copy-rate=3", "--source-password-file=pw"),
		env("TAILRACE_CONFIG=etc/t.yaml", "TAILRACE_COPY_RATE=2", "TAILRACE_MAX_CONNECTIONS=2", "TAILRACE_TOKEN_FILE=pw"))
	require.NoError(t, err)
	assert.Equal(t, []int{3, 2, 1}, []int{c.Source.CopyRate, c.Source.MaxConnections, c.Queue.Queues})
	assert.Equal(t, []string{"in the working directory", "in the working directory", "beside the file"}, []string{c.Source.Password.Get(), c.Token.Get(), c.Target.Password.Get()})
}

func TestSpotChecksAreOnUnlessTurnedOff(t *testing.T) {
	for _, c := range []struct {
		file, variable string
		flags          []string
		want           SpotCheck
	}{
		{want: SpotCheck{Rate: 20, Repair: true}},
		{file: "spot_check: true", want: SpotCheck{Rate: 20, Repair: true}},
		{file: "spot_check: {rate: 5, repair: false}", want: SpotCheck{Rate: 5}},
		{file: "spot_check: false"},
		{file: "spot_check: {rate: 5}", variable: "false"},
		{file: "spot_check: true", flags: []string{"--spot-check=false"}},
		{file: "spot_check: false", flags: []string{"--spot-check"}, want: SpotCheck{Rate: 20, Repair: true}},
		{file: "spot_check: {rate: 5}", variable: "false", flags: []string{"--spot-check"}, want: SpotCheck{Rate: 5, Repair: true}},
		{file: "spot_check: false", flags: []string{"--spot-check-rate=5"}},
	} {
		loaded, err := Load(commandLine(t, c.flags...), env("TAILRACE_CONFIG_YAML="+minimal+c.file, "TAILRACE_SPOT_CHECK="+c.variable))
		require.NoError(t, err)
		assert.Equal(t, c.want, loaded.SpotCheck, "%+v", c)
	}
}

func TestThePrefixStartsTheNamesUnderIndexes(t *testing.T) {
	loaded, err := Load(commandLine(t, "--prefix=staging_"), env("TAILRACE_CONFIG_YAML="+minimal))
	require.NoError(t, err)
	assert.Equal(t, "staging_p", loaded.Indexes[0].Name)
}

func TestEveryFlagSetsAKnownKeyAndIsDocumented(t *testing.T) {
	manual, err := os.ReadFile("../../docs/configuration.md")
	require.NoError(t, err)
	for _, o := range pipelineOptions {
		assert.Contains(t, string(manual), "`--"+o.flag+"`")
		if _, err := Load(commandLine(t), env("TAILRACE_CONFIG_YAML="+minimal, variable(o.flag)+"=1")); err != nil {
			assert.NotContains(t, err.Error(), "unknown key", o.flag)
		}
	}
}

func TestLooksSecret(t *testing.T) {
	for _, name := range strings.Fields(`password PASSWORD2 password_hash encrypted_password user_pass pwd passwd remember_token
		accessToken APIKey api_key_hash secret two_factor_secret two_factor_recovery_codes private_key user_activation_key salt
		authentication_string credentials refresh_tokens cvv`) {
		assert.True(t, LooksSecret(name), name)
	}
	for _, name := range strings.Fields(`token_count keyword key meta_key password_changed_at has_password max_tokens secretary
		passenger compass pass_rate content_hash postal_code tokenizer token_id _`) {
		assert.False(t, LooksSecret(name), name)
	}
}

func TestNearest(t *testing.T) {
	valid := []string{"id", "title", "exclude", "max_disk"}
	for word, want := range map[string]string{"titel": "title", "ID": "id", "excluded_columns": "exclude", "maxDisk": "max_disk"} {
		assert.Equal(t, `; did you mean "`+want+`"?`, Nearest(word, valid))
	}
	for _, word := range []string{"", "xy", "warehouse"} {
		assert.Empty(t, Nearest(word, valid), word)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample(f))
	for _, c := range faults {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// No file can be below /dev/null, so relative names read nothing. Absolute ones are not tried.
		if strings.Contains(text, "_file") || strings.Contains(text, "tls") {
			text = strings.NewReplacer("/", "", `\`, "").Replace(text)
		}
		c, err := Parse("/dev/null/t.yaml", []byte(text), env("PW=p@ss", "KEY=k"))
		if err != nil {
			var located *Error
			require.ErrorAs(t, err, &located)
			return
		}
		require.NotEqual(t, c.Indexes == nil, c.Discover == nil)
		require.NotEmpty(t, c.Target.URLs)
		_, err = json.Marshal(c.Indexes)
		require.NoError(t, err)
	})
}
