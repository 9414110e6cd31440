package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"tailrace/deploy/operator/internal/api"
)

const (
	pipelineManifest = "apiVersion: tailrace.dev/v1alpha1\nkind: Pipeline\nmetadata: {name: %s}\nspec: {%s}"
	// neverRun names servers for a Pipeline whose pods are not started.
	neverRun = `source: {url: "mysql://tailrace@mysql/shop"}, target: {url: "http://search:9200"}`
)

// declare creates a Pipeline for the shop, with more of its spec.
func (s *shop) declare(name, more string) {
	setSecret(s.t, name+"-mysql", "password: %q", password)
	apply(s.t, pipelineManifest, name, fmt.Sprintf(`source: {url: %q, password: {name: %s-mysql, key: password}}, target: {url: %q}, %s`,
		s.source, name, s.target, more))
}

func awaitReady(t *testing.T, name, reason, message string) *api.Pipeline {
	t.Helper()
	return awaitCondition(t, name, "Ready", reason, message)
}

func awaitCondition(t *testing.T, name, kind, reason, message string) *api.Pipeline {
	t.Helper()
	return await(t, name, func(c *assert.CollectT, pipeline *api.Pipeline) {
		condition := meta.FindStatusCondition(pipeline.Status.Conditions, kind)
		require.NotNil(c, condition)
		assert.Equal(c, pipeline.Generation, condition.ObservedGeneration)
		assert.Equal(c, reason, condition.Reason, condition.Message)
		assert.Contains(c, condition.Message, message)
	})
}

func awaitState(t *testing.T, name, state string) api.Status {
	t.Helper()
	return await(t, name, func(c *assert.CollectT, pipeline *api.Pipeline) {
		assert.Equal(c, state, pipeline.Status.State, pipeline.Status.Diagnosis)
	}).Status
}

// awaitRollout returns a Deployment once its pods' template has changed.
func awaitRollout(t *testing.T, old *appsv1.Deployment) *appsv1.Deployment {
	t.Helper()
	return await(t, old.Name, func(c *assert.CollectT, deployment *appsv1.Deployment) {
		assert.NotEqual(c, old.Spec.Template, deployment.Spec.Template)
	})
}

func TestLifeOfAPipeline(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.declare("life", fmt.Sprintf(`indexes: {%sproducts: {table: products}}`, s.name))
	awaitReady(t, "life", "RollingOut", "life-tailrace")
	deployment := await[appsv1.Deployment](t, "life-tailrace", nil)
	p := startPods(t, deployment)[0]
	s.requireTitles(p, "boots", "${tent}")
	awaitReady(t, "life", "Running", "")
	awaitState(t, "life", "ok")
	assert.NotContains(t, kubectl(t, "get", "deploy,configmap", "life-tailrace", "-o", "yaml"), password)

	t.Log("kubectl shows a stall")
	p.exec("pause", "index")
	s.exec("UPDATE SHOP.products SET title = 'kayak' WHERE id = 1")
	awaitState(t, "life", "stalled")
	assert.Regexp(t, `^NAME +STATE +LAG +BOTTLENECK +INDEXERS +AGE\nlife +stalled +[1-9][0-9.m]*s +index +1 `, kubectl(t, "get", "pipelines", "life"))
	p.exec("resume", "index")
	p.stop()
	assert.Empty(t, awaitState(t, "life", "unknown").Lag)

	t.Log("a setting that needs a restart replaces the pods, and a secret reaches them as a variable")
	setSecret(t, "life-seal", "secret: 0123456789abcdef0123456789abcdef")
	const more = `, env: {SEAL: {name: life-seal, key: secret}}, config: {seal_secret: "${SEAL}", queue: {transient_pool: false}}`
	s.declare("life", fmt.Sprintf(`indexes: {%sproducts: {table: products}}`, s.name)+more)
	deployment = awaitRollout(t, deployment)
	p = startPods(t, deployment)[0]
	s.requireTitles(p, "kayak", "${tent}")
	awaitState(t, "life", "ok")

	t.Log("a rule that is refused changes nothing")
	s.declare("life", fmt.Sprintf(`indexes: {%sproducts: {table: products, columns: [nope]}}`, s.name)+more)
	awaitReady(t, "life", "Reloading", "")
	p.syncVolumes()
	awaitReady(t, "life", "ReloadRefused", "the log")

	t.Log("a new password, and a new rule whose text stays text, reach the running pod")
	s.exec("ALTER USER SHOP IDENTIFIED BY 'second'")
	setSecret(t, "life-mysql", "password: second")
	p.syncVolumes()
	apply(t, pipelineManifest, "life", fmt.Sprintf(`source: {url: %q, password: {name: life-mysql, key: password}}, target: {url: %q},
  indexes: {%sproducts: {table: products, where: "title <> '${tent}'"}}`, s.source, s.target, s.name)+more)
	awaitReady(t, "life", "ReloadRefused", "")
	p.syncVolumes()
	awaitReady(t, "life", "Running", "")
	s.requireTitles(p, "kayak")
	assert.Equal(t, deployment.Generation, await[appsv1.Deployment](t, deployment.Name, nil).Generation)

	t.Log("deleting keeps the index")
	kubectl(t, "delete", "pipeline", "life", "--timeout", patience.String())
	p.stop()
	assert.Equal(t, []string{"kayak"}, s.titles())
}

func TestScalesIndexers(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.declare("scaled", "prefix: "+s.name)
	alone := await[appsv1.Deployment](t, "scaled-tailrace", nil)

	kubectl(t, "scale", "pipeline/scaled", "--replicas=2")
	source := awaitRollout(t, alone)
	p := startPods(t, source)[0]
	assert.Equal(t, []string{"run", "--role", "source"}, source.Spec.Template.Spec.Containers[0].Args)
	require.Len(t, startPods(t, await[appsv1.Deployment](t, "scaled-tailrace-indexer", nil)), 2)
	s.requireTitles(p, "boots", "${tent}")
	assert.Equal(t, int32(2), *awaitReady(t, "scaled", "Running", "").Status.Indexers)

	kubectl(t, "scale", "pipeline/scaled", "--replicas=3")
	awaitReady(t, "scaled", "RollingOut", "scaled-tailrace-indexer")
	assert.Equal(t, int32(3), *await[appsv1.Deployment](t, "scaled-tailrace-indexer", nil).Spec.Replicas)
	assert.Equal(t, source.Generation, await[appsv1.Deployment](t, source.Name, nil).Generation, "the source is left alone")

	kubectl(t, "scale", "pipeline/scaled", "--replicas=1")
	awaitDeleted(t, "scaled-tailrace-indexer", &appsv1.Deployment{})
	assert.Equal(t, alone.Spec, await[appsv1.Deployment](t, alone.Name, nil).Spec)
}

func TestRestoresWhatWasDeletedOrChanged(t *testing.T) {
	t.Parallel()
	apply(t, pipelineManifest, "restored", neverRun)
	pipeline := awaitReady(t, "restored", "RollingOut", "")
	const name = "restored-tailrace"
	for _, kind := range []string{"deployment", "service", "configmap", "pvc", "secret"} {
		old := kubectl(t, "get", kind, name, "-o", "jsonpath={.metadata.uid}")
		kubectl(t, "delete", kind, name, "--wait=false")
		if kind == "pvc" {
			kubectl(t, "patch", kind, name, "--type=merge", "--patch", `{"metadata": {"finalizers": null}}`)
		}
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			uids, err := tool("", "kubectl", "get", kind, name, "-o", "jsonpath={.metadata.uid} {.metadata.ownerReferences[0].uid}")
			require.NoError(c, err)
			assert.NotContains(c, uids, old)
			assert.Contains(c, uids, string(pipeline.UID), "Kubernetes removes only what the Pipeline owns")
		}, patience, patience/1000, kind)
	}
	kubectl(t, "set", "image", "deployment/"+name, "tailrace=other")
	await(t, name, func(c *assert.CollectT, deployment *appsv1.Deployment) {
		assert.Regexp(c, "^tailrace:", deployment.Spec.Template.Spec.Containers[0].Image)
	})
	_, err := tool("", "kubectl", "rollout", "restart", "--warnings-as-errors", "deployment/"+name)
	assert.NoError(t, err, "the pods must meet the restricted standard")
}

func TestSaysWhatKeepsItFromApplying(t *testing.T) {
	t.Parallel()
	kubectl(t, "create", "configmap", "blocked-tailrace", "--from-literal=mine=yes")
	apply(t, pipelineManifest, "blocked", strings.Replace(neverRun, `shop"`, `shop", password: {name: late, key: password}`, 1))
	awaitReady(t, "blocked", "NotApplied", `secrets "late" not found`)
	setSecret(t, "late", "pasword: x")
	awaitReady(t, "blocked", "NotApplied", `has no key "password"; add it, or name one of ["pasword"]`)
	setSecret(t, "late", "password: x")
	awaitReady(t, "blocked", "NotApplied", `the ConfigMap "blocked-tailrace" is not this Pipeline's`)
	assert.Equal(t, map[string]string{"mine": "yes"}, await[corev1.ConfigMap](t, "blocked-tailrace", nil).Data)
	kubectl(t, "delete", "configmap", "blocked-tailrace")
	awaitReady(t, "blocked", "RollingOut", "")
}

func TestOperatorHasFewRights(t *testing.T) {
	t.Parallel()
	for question, want := range map[string]string{
		"get secrets": "yes", "get secrets --namespace default": "no", "patch secrets": "no", "delete secrets": "no",
		"create pods": "no", "patch pipelines": "no", "delete pipelines": "no", "create rolebindings": "no",
	} {
		// The answer no comes with status 1.
		answer, _ := tool("", "kubectl", strings.Fields("auth can-i --as system:serviceaccount:shop:tailrace-operator "+question)...)
		assert.Equal(t, want, answer, question)
	}
}
