package config

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func cloudID(content string) string {
	return "my:shop:" + base64.StdEncoding.EncodeToString([]byte(content))
}

func TestCloudIDs(t *testing.T) {
	t.Parallel()
	for id, want := range map[string]string{
		cloudID("cloud.example$es$kb"):                              "[https://es.cloud.example]",
		cloudID("cloud.example:443$es$"):                            "[https://es.cloud.example]",
		cloudID("cloud.example:9243$es"):                            "[https://es.cloud.example:9243]",
		cloudID("cloud.example:9243$es:9244$kb:1"):                  "[https://es.cloud.example:9244]",
		strings.Trim(cloudID("cloud.example$es$kb")[8:], "=") + " ": "[https://es.cloud.example]",
	} {
		assert.Equal(t, want, fmt.Sprint(parse(t, withTarget("url: '', cloud_id: '"+id+"'")).Target.URLs), id)
	}
}

func TestHostedTargetsThatAreRefused(t *testing.T) {
	t.Parallel()
	for target, want := range map[string]string{
		"cloud_id: 'shop:hunter2!'":                              "is not a Cloud ID",
		"cloud_id: '" + cloudID("key:hunter2") + "'":             "is not a Cloud ID",
		"cloud_id: '" + cloudID("cloud.example$$kb") + "'":       "is not a Cloud ID",
		"cloud_id: '" + cloudID("cloud.example:0$es") + "'":      "is not a Cloud ID",
		"cloud_id: '" + cloudID("cloud.example$u@other/") + "'":  "is not a Cloud ID",
		"cloud_id: 'https://u:hunter2@es'":                       "give it as target.url",
		"url: 'https://es', cloud_id: '" + cloudID("d$es") + "'": "keep one",
		"url: 'https://es', aws: {region: r, service: aoss}":     OpenSearchServerless,
		"url: 'https://id.us-east-1.aoss.amazonaws.com:443'":     OpenSearchServerless,
		"url: 'https://id.aoss.us-east-1.on.aws'":                OpenSearchServerless,
	} {
		_, err := Parse("t.yaml", []byte(withTarget(target)), env())
		require.ErrorContains(t, err, want, target)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	parse(t, withTarget("url: 'https://search-aoss.us-east-1.es.amazonaws.com', aws: {region: r, service: es}"))
}

func TestAVariableReplacesTheFilesOtherAddress(t *testing.T) {
	t.Parallel()
	id := cloudID("cloud.example$es$kb")
	for _, each := range []struct{ target, variable, want string }{
		{"url: 'http://file'", "TAILRACE_TARGET_CLOUD_ID=" + id, "[https://es.cloud.example]"},
		{"cloud_id: '" + id + "'", "TAILRACE_TARGET=http://variable", "[http://variable]"},
	} {
		c, err := Load(new(pflag.FlagSet), env("TAILRACE_CONFIG_YAML="+withTarget(each.target), each.variable))
		require.NoError(t, err)
		assert.Equal(t, each.want, fmt.Sprint(c.Target.URLs))
	}
	_, err := LoadOffline(new(pflag.FlagSet), env("TAILRACE_CONFIG_YAML="+withTarget("cloud_id: ${UNSET}")))
	assert.NoError(t, err)
}
