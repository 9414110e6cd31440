package render

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tailrace/deploy/operator/internal/api"
)

const (
	port       = 8470
	portName   = "http"
	configFile = "tailrace.yaml"

	componentPipeline = "pipeline"
	componentIndexer  = "indexer"
)

// Name is the name of a Pipeline's objects.
func Name(pipeline *api.Pipeline) string { return pipeline.Name + "-tailrace" }

// URL is the address of a Pipeline's service.
func URL(pipeline *api.Pipeline, config *Config) string {
	return fmt.Sprintf("%s://%s.%s.svc:%d", strings.ToLower(string(config.scheme())), Name(pipeline), pipeline.Namespace, port)
}

func (c *Config) scheme() corev1.URIScheme {
	if c.Certificate != "" {
		return corev1.URISchemeHTTPS
	}
	return corev1.URISchemeHTTP
}

// Objects are what a Pipeline needs, in the order in which to apply them, and what it may have left from another shape.
type Objects struct {
	Wanted, Unwanted []client.Object
	// Deployments are among Wanted. The pods of the last one write to the search engine.
	Deployments []*appsv1.Deployment
}

// NewObjects renders all but the token's Secret. Pods are replaced when revision changes.
// With handOver, a pipeline on Kafka runs as one pod with the embedded broker's volume, whose state it takes over.
func NewObjects(pipeline *api.Pipeline, config *Config, image, revision string, handOver bool) Objects {
	w := workload{pipeline: pipeline, config: config, image: image, revision: revision}
	objects := Objects{Wanted: []client.Object{
		&corev1.ConfigMap{ObjectMeta: meta(pipeline, Name(pipeline)), Data: map[string]string{configFile: config.Text}},
		service(pipeline),
	}}
	count := pipeline.Spec.Indexers
	indexers := w.deployment(Name(pipeline)+"-indexer", componentIndexer, "indexer", count)
	container := &indexers.Spec.Template.Spec.Containers[0]
	container.Env = append(container.Env, corev1.EnvVar{Name: "TAILRACE_QUEUE_URL", Value: cmp.Or(config.own.Queue.URL, URL(pipeline, config))})

	switch {
	case handOver:
		objects.Deployments = []*appsv1.Deployment{w.broker("all")}
		objects.Unwanted = []client.Object{indexers}
	case pipeline.Spec.Queue.Kafka != nil:
		objects.Deployments = []*appsv1.Deployment{w.deployment(Name(pipeline), componentPipeline, "all", count)}
		objects.Unwanted = []client.Object{indexers}
	case count == 1:
		objects.Wanted = append(objects.Wanted, Claim(pipeline))
		objects.Deployments = []*appsv1.Deployment{w.broker("all")}
		objects.Unwanted = []client.Object{indexers}
	default:
		objects.Wanted = append(objects.Wanted, Claim(pipeline))
		objects.Deployments = []*appsv1.Deployment{w.broker("source"), indexers}
	}
	for _, deployment := range objects.Deployments {
		objects.Wanted = append(objects.Wanted, deployment)
	}
	return objects
}

// NewToken returns a Secret with a new random token.
func NewToken(pipeline *api.Pipeline) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: meta(pipeline, Name(pipeline)), Data: map[string][]byte{TokenKey: []byte(rand.Text())}}
}

func labels(pipeline *api.Pipeline) map[string]string {
	return map[string]string{
		"app.kubernetes.io/name": "tailrace", "app.kubernetes.io/instance": pipeline.Name, "app.kubernetes.io/managed-by": "tailrace-operator",
	}
}

func selector(pipeline *api.Pipeline, component string) map[string]string {
	selected := labels(pipeline)
	selected["app.kubernetes.io/component"] = component
	return selected
}

// meta makes the Pipeline an object's owner, so that Kubernetes removes the two together.
func meta(pipeline *api.Pipeline, name string) metav1.ObjectMeta {
	owner := metav1.NewControllerRef(pipeline, api.Kind)
	owner.BlockOwnerDeletion = nil // it would take the right to change the Pipeline's finalizers
	return metav1.ObjectMeta{Name: name, Namespace: pipeline.Namespace, Labels: labels(pipeline), OwnerReferences: []metav1.OwnerReference{*owner}}
}

func service(pipeline *api.Pipeline) *corev1.Service {
	return &corev1.Service{ObjectMeta: meta(pipeline, Name(pipeline)), Spec: corev1.ServiceSpec{
		Selector: selector(pipeline, componentPipeline),
		Ports:    []corev1.ServicePort{{Name: portName, Protocol: corev1.ProtocolTCP, Port: port, TargetPort: intstr.FromString(portName)}},
	}}
}

// Claim asks for the embedded broker's volume.
func Claim(pipeline *api.Pipeline) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: meta(pipeline, Name(pipeline)), Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		StorageClassName: pipeline.Spec.Queue.StorageClassName,
		Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: *pipeline.Spec.Queue.Storage}},
	}}
}
