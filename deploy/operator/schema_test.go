package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"tailrace/deploy/operator/internal/api"
)

func TestSchemaRefuses(t *testing.T) {
	t.Parallel()
	const secret = "{name: s, key: k}"
	target := func(more string) string { return strings.Replace(neverRun, `9200"`, `9200", `+more, 1) }
	for words, spec := range map[string]string{
		"spec.target: Required":                       `source: {url: "mysql://u@db/shop"}`,
		"with the password in a Secret":               strings.Replace(neverRun, "tailrace@", "tailrace:secret@", 1),
		"with the login in target.user":               strings.Replace(neverRun, "search", "u:secret@search", 1),
		"either url or cloudId":                       target("cloudId: x"),
		"both user and password":                      target("user: u"),
		"a user or an apiKey":                         target("user: u, password: " + secret + ", apiKey: " + secret),
		"tls needs an https":                          target("tls: {}"),
		"both cert and key":                           target("tls: {cert: " + secret + "}"),
		"only without indexes":                        neverRun + ", tables: [a], indexes: {a: {table: a}}",
		"give table or sql":                           neverRun + ", indexes: {a: {where: x}}",
		`unknown field "spec.indexes.a.colums"`:       neverRun + ", indexes: {a: {table: a, colums: [x]}}",
		`unknown field "spec.indexes.a.embed.b.meny"`: neverRun + ", indexes: {a: {table: a, embed: {b: {table: b, meny: true}}}}",
		"columns or exclude":                          neverRun + ", indexes: {a: {table: a, columns: [x], exclude: [z]}}",
		`unknown field "spec.config.alerts.hook"`:     neverRun + ", config: {alerts: {hook: x}}",
		"spec.config.alerts.webhook":                  neverRun + `, config: {alerts: {webhook: "https://chat/secret"}}`,
		"only adds to queue.kafka":                    neverRun + `, config: {queue: {kafka: {brokers: ["k:1"]}}}`,
		"spec.indexers":                               neverRun + ", indexers: 0",
		"spec.queue.storage":                          neverRun + ", queue: {storage: 10GiB}",
		"spec.resources.limits.memory":                neverRun + ", resources: {limits: {memory: lots}}",
		"pop needs the embedded broker":               neverRun + `, queue: {kafka: {brokers: ["k:1"]}}, consumer: {mode: pop}`,
		"no embedded broker to migrate to":            neverRun + `, queue: {kafka: {brokers: ["k:1"]}, migrations: [{topic: a, brokers: []}]}`,
		"Duplicate value":                             neverRun + `, queue: {migrations: [{topic: a, brokers: []}, {topic: a, brokers: ["k:1"]}]}`,
		"Kafka assigns its own partitions":            neverRun + `, queue: {kafka: {brokers: ["k:1"]}}, consumer: {allocate: hash}`,
	} {
		_, err := tool(fmt.Sprintf(pipelineManifest, "refused", spec), "kubectl", "create", "--dry-run=server", "-f", "-")
		assert.ErrorContains(t, err, words)
	}
	kubectl(t, "create", "--dry-run=server", "-f", "example.yaml")
}

// The schema, the Go types and the configuration file must each hold every field.
func TestEveryFieldReachesTheFile(t *testing.T) {
	t.Parallel()
	setSecret(t, "everything", "password: a, ca: b, cert: c, key: d")
	kubectl(t, "create", "-f", "testdata/everything.yaml")
	var declared struct{ Spec json.RawMessage }
	text, err := os.ReadFile("testdata/everything.yaml")
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(text, &declared))
	stored, err := json.Marshal(await[api.Pipeline](t, "everything", nil).Spec)
	require.NoError(t, err)
	assert.JSONEq(t, string(declared.Spec), string(stored))

	want, err := os.ReadFile("testdata/everything-rendered.yaml")
	require.NoError(t, err)
	file, revision, _ := strings.Cut(await[corev1.ConfigMap](t, "everything-tailrace", nil).Data["tailrace.yaml"], "x-revision: ")
	assert.YAMLEq(t, string(want), file)
	assert.NotEmpty(t, revision)

	container := await[appsv1.Deployment](t, "everything-tailrace", nil).Spec.Template.Spec.Containers[0]
	assert.Equal(t, []any{int32(9000), "/data", corev1.URISchemeHTTPS},
		[]any{container.Ports[0].ContainerPort, container.VolumeMounts[0].MountPath, container.ReadinessProbe.HTTPGet.Scheme})
	assert.Subset(t, variables(t, container), []string{"TAILRACE_LISTEN=:9000", "TAILRACE_DATA_DIR=/data", "HOOK=a"})
}
