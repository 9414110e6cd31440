package main

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestMigratesToKafkaAndDropsTheVolume(t *testing.T) {
	t.Parallel()
	s, kafka := newShop(t), os.Getenv("TAILRACE_TEST_KAFKA")
	declare := func(indexers int, queue string, args ...any) {
		s.declare("moved", fmt.Sprintf("prefix: %s, indexers: %d, queue: {name: %[1]s, queues: 2, %[3]s}", s.name, indexers, fmt.Sprintf(queue, args...)))
	}
	declare(1, "migrations: [{topic: nothing, brokers: [%q]}]", kafka)
	awaitCondition(t, "moved", "Migrated", "Waiting", "")
	embedded := await[appsv1.Deployment](t, "moved-tailrace", nil)
	p := startPods(t, embedded)[0]
	s.requireTitles(p, "boots", "${tent}")
	copied := s.version("2")
	awaitCondition(t, "moved", "Migrated", "Blocked", `a topic "nothing"`)

	t.Log("one topic, which has a backlog")
	p.exec("pause", "index")
	s.exec("UPDATE SHOP.products SET title = 'kayak' WHERE id = 1")
	awaitState(t, "moved", "stalled")
	declare(1, "migrations: [{topic: %s.products, brokers: [%q]}]", s.name, kafka)
	awaitCondition(t, "moved", "Migrated", "Moving", "1 messages are left")
	s.exec("UPDATE SHOP.products SET title = 'canoe' WHERE id = 1")
	p.exec("resume", "index")
	awaitCondition(t, "moved", "Migrated", "Moved", "")
	s.requireTitles(p, "canoe", "${tent}")

	t.Log("the rest")
	declare(1, `migrations: [{topic: "*", brokers: [%q]}]`, kafka)
	kubectl(t, "wait", "--for", "condition=Migrated", "--timeout", patience.String(), "pipeline/moved")
	assert.Equal(t, embedded.Generation, await[appsv1.Deployment](t, embedded.Name, nil).Generation, "a migration restarts nothing")

	t.Log("Kafka as the home")
	declare(2, "kafka: {brokers: [%q]}", kafka)
	awaitReady(t, "moved", "HandingOver", "")
	handing := awaitRollout(t, embedded)
	assert.Nil(t, await[corev1.PersistentVolumeClaim](t, embedded.Name, nil).DeletionTimestamp, "the old pod's answers must not count")
	p.stop()
	p = startPods(t, handing)[0]
	awaitDeleted(t, embedded.Name, &corev1.PersistentVolumeClaim{})
	stateless := awaitRollout(t, handing)
	p.stop()
	for _, volume := range stateless.Spec.Template.Spec.Volumes {
		assert.Nil(t, volume.PersistentVolumeClaim)
	}
	pods := startPods(t, stateless)
	require.Len(t, pods, 2)
	s.exec("UPDATE SHOP.products SET title = 'raft' WHERE id = 1")
	for _, p := range pods {
		s.requireTitles(p, "raft", "${tent}")
	}
	assert.Equal(t, copied, s.version("2"), "a new version means a new copy")
	awaitReady(t, "moved", "Running", "")
	awaitState(t, "moved", "ok")
}
