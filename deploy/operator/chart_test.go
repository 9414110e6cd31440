package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// The chart and the sidecar patch are tested here, where an API server runs.

const chart = "../helm/tailrace"

func helm(t *testing.T, values string, args ...string) {
	t.Helper()
	_, err := tool(values, "helm", args...)
	require.NoError(t, err)
}

func TestChart(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	kubectl(t, "apply", "-f", "testdata/servicemonitor-crd.yaml")
	kubectl(t, "wait", "--for", "condition=established", "--timeout", patience.String(), "-f", "testdata/servicemonitor-crd.yaml")
	setSecret(t, "chart-env", "TAILRACE_TOKEN: secret")
	setSecret(t, "chart-files", "password: %q", password)
	values := fmt.Sprintf(`{envSecret: chart-env, filesSecret: chart-files, serviceMonitor: {enabled: true, labels: {release: prometheus}},
  nodeSelector: {disk: ssd}, config: {source: {url: %q, password_file: password, copy_rate: 1000000}, target: {url: %q}, prefix: %s}}`, s.source, s.target, s.name)
	helm(t, values, "lint", "--strict", chart, "--values", "-")
	helm(t, values, "install", "chart", chart, "--values", "-")
	first := await[appsv1.Deployment](t, "chart-tailrace", nil)
	p := startPods(t, first)[0]
	s.requireTitles(p, "boots", "${tent}")

	t.Log("a changed rule reaches the running pod")
	helm(t, values, "upgrade", "chart", chart, "--values", "-", "--set", "config.indexes.products.table=products,config.indexes.products.where=id < 2",
		"--set", "config.log.level=debug,config.source.copy_rate=5000")
	assert.Equal(t, first.Generation, await[appsv1.Deployment](t, first.Name, nil).Generation)
	p.syncVolumes()
	p.awaitLog("reloaded the configuration")
	s.requireTitles(p, "boots")
	p.stop()
	helm(t, "", "rollback", "chart")

	var watched map[string]string
	require.NoError(t, json.Unmarshal([]byte(kubectl(t, "get", "servicemonitor", first.Name, "-o", "jsonpath={.spec.selector.matchLabels}")), &watched))
	assert.Subset(t, await[corev1.Service](t, first.Name, nil).Labels, watched)
	kubectl(t, "set", "env", "--warnings-as-errors", "--dry-run=server", "deployment/"+first.Name, "RESTRICTED=met")

	t.Log("an upgrade to two indexers, and back")
	helm(t, values, "upgrade", "chart", chart, "--values", "-", "--set", "indexers=2")
	p = startPods(t, awaitRollout(t, first))[0]
	startPods(t, await[appsv1.Deployment](t, "chart-tailrace-indexer", nil))
	s.exec("UPDATE SHOP.products SET title = 'kayak' WHERE id = 2")
	s.requireTitles(p, "boots", "kayak")
	helm(t, "", "rollback", "chart")
	assert.Equal(t, first.Spec, await[appsv1.Deployment](t, first.Name, nil).Spec)

	t.Log("to Kafka, and back")
	helm(t, values, "upgrade", "chart", chart, "--values", "-", "--set", "indexers=3,config.queue.kafka.brokers={k1:9092}")
	assert.Equal(t, int32(3), *awaitRollout(t, first).Spec.Replicas)
	awaitDeleted(t, first.Name, &corev1.PersistentVolumeClaim{})
	helm(t, "", "rollback", "chart")
	assert.Equal(t, first.Spec, await[appsv1.Deployment](t, first.Name, nil).Spec)

	helm(t, "", "uninstall", "chart")
	awaitDeleted(t, first.Name, &appsv1.Deployment{})
}

func TestChartFollowsThePodsOwnSettings(t *testing.T) {
	t.Parallel()
	rendered, err := tool(`{indexers: 2, serviceMonitor: {enabled: true}, config: {source: {url: "mysql://u@db/shop"}, target: {url: "http://search:9200"},
  listen: ":9000", data_dir: /data, token_file: token, tls: {cert: c.pem, key: k.pem}}}`, "helm", "template", chart, "--values", "-")
	require.NoError(t, err)
	for _, words := range []string{
		`TAILRACE_LISTEN, value: ":9000"`, "containerPort: 9000", `TAILRACE_DATA_DIR, value: "/data"`, `mountPath: "/data"`,
		"scheme: HTTPS", "scheme: https", `TAILRACE_QUEUE_URL, value: "https://`,
	} {
		assert.Contains(t, rendered, words)
	}
}

func TestChartRefuses(t *testing.T) {
	t.Parallel()
	for setting, words := range map[string]string{
		"config.source.url=":                            "source/url",
		"config.source.url=mysql://u:secret@db":         "source/url",
		"config.source.password=secret":                 "source/password",
		"config.queue.clusters[0].sasl.password=secret": "sasl/password",
		"config.listen=:80":                             "listen",
		"config.indexes.a.colums=x":                     "colums",
		"volume.size=1Gi":                               "volume",
		"indexers=0":                                    "indexers",
		"indexers=2":                                    "needs envSecret",
	} {
		_, err := tool("", "helm", "template", chart, "--set", "config.source.url=mysql://u@db/shop,config.target.url=http://search:9200", "--set", setting)
		require.Error(t, err, setting)
		_, reason, _ := strings.Cut(err.Error(), "\n")
		assert.Contains(t, reason, words)
	}
}

func TestSidecarPatch(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	kubectl(t, "apply", "-f", "testdata/mysql.yaml")
	before := await[appsv1.StatefulSet](t, "mysql", nil).Spec.Template.Spec
	setSecret(t, "tailrace", "TAILRACE_SOURCE: %q, TAILRACE_SOURCE_PASSWORD: %q, TAILRACE_TARGET: %q, TAILRACE_PREFIX: %s, TAILRACE_TABLES: products",
		s.source, password, s.target, s.name)
	kubectl(t, "patch", "statefulset", "mysql", "--warnings-as-errors", "--patch-file", "../sidecar/kubernetes-patch.yaml")

	patched := await[appsv1.StatefulSet](t, "mysql", nil).Spec.Template
	require.Len(t, patched.Spec.Containers, 2)
	assert.Contains(t, patched.Spec.Containers, before.Containers[0])
	assert.Contains(t, patched.Spec.Volumes, before.Volumes[0])
	for _, container := range patched.Spec.Containers {
		assert.Nil(t, container.ReadinessProbe, "it could take MySQL out of service")
	}
	s.exec("RENAME TABLE SHOP.products TO SHOP.later")
	p := startPod(t, patched)
	p.awaitLog("Trying again") // an exit would take MySQL out of service too
	s.exec("RENAME TABLE SHOP.later TO SHOP.products")
	s.requireTitles(p, "boots", "${tent}")

	kubectl(t, "patch", "statefulset", "mysql", "--patch-file", "../sidecar/kubernetes-unpatch.yaml")
	assert.Equal(t, before, await[appsv1.StatefulSet](t, "mysql", nil).Spec.Template.Spec)
}
