// Package api is the Pipeline resource. manifests/crd.yaml has its schema, defaults and descriptions.
package api

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Kind names the resource.
var Kind = schema.GroupVersionKind{Group: "tailrace.dev", Version: "v1alpha1", Kind: "Pipeline"}

// AddToScheme makes the resource known to clients.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(Kind.GroupVersion(), &Pipeline{}, &PipelineList{})
	metav1.AddToGroupVersion(scheme, Kind.GroupVersion())
	return nil
}

// A Pipeline keeps search indexes equal to MySQL tables.
type Pipeline struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              Spec   `json:"spec"`
	Status            Status `json:"status,omitzero"`
}

// PipelineList is a reply of the API server.
type PipelineList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Pipeline `json:"items"`
}

// Spec is what the user declares. Its raw parts have the shape that they have in the configuration file.
type Spec struct {
	Source   Source          `json:"source"`
	Target   Target          `json:"target"`
	Tables   []string        `json:"tables,omitempty"`
	Prefix   string          `json:"prefix,omitempty"`
	Indexes  json.RawMessage `json:"indexes,omitempty"`
	Indexers int32           `json:"indexers,omitempty"`
	Queue    Queue           `json:"queue,omitzero"`
	Consumer json.RawMessage `json:"consumer,omitempty"`
	Verify   json.RawMessage `json:"verify,omitempty"`

	SpotCheck json.RawMessage `json:"spotCheck,omitempty"`

	// Config is laid over the file that the other fields make. Env and Files are the secrets that it refers to.
	Config json.RawMessage      `json:"config,omitempty"`
	Env    map[string]SecretKey `json:"env,omitempty"`
	Files  map[string]SecretKey `json:"files,omitempty"`

	Image            string                        `json:"image,omitempty"`
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
	NodeSelector     map[string]string             `json:"nodeSelector,omitempty"`
	Resources        *corev1.ResourceRequirements  `json:"resources,omitempty"`
}

// A SecretKey is one value of a Secret in the Pipeline's namespace.
type SecretKey struct {
	Name string `json:"name"`
	Key  string `json:"key"`
}

// TLS turns encryption on.
type TLS struct {
	CA         *SecretKey `json:"ca,omitempty"`
	Cert       *SecretKey `json:"cert,omitempty"`
	Key        *SecretKey `json:"key,omitempty"`
	ServerName string     `json:"serverName,omitempty"`
}

// Source is MySQL or MariaDB.
type Source struct {
	URL            string     `json:"url"`
	Password       *SecretKey `json:"password,omitempty"`
	TLS            *TLS       `json:"tls,omitempty"`
	CopyRate       int64      `json:"copyRate,omitempty"`
	MaxConnections int64      `json:"maxConnections,omitempty"`
}

// Target is Elasticsearch or OpenSearch.
type Target struct {
	URL      string     `json:"url,omitempty"`
	CloudID  string     `json:"cloudId,omitempty"`
	User     string     `json:"user,omitempty"`
	Password *SecretKey `json:"password,omitempty"`
	APIKey   *SecretKey `json:"apiKey,omitempty"`
	TLS      *TLS       `json:"tls,omitempty"`
}

// Queue is the embedded broker with its volume, or Kafka.
type Queue struct {
	Flush            string             `json:"flush,omitempty"`
	Queues           int64              `json:"queues,omitempty"`
	Retention        string             `json:"retention,omitempty"`
	Storage          *resource.Quantity `json:"storage,omitempty"`
	StorageClassName *string            `json:"storageClassName,omitempty"`
	Kafka            *Kafka             `json:"kafka,omitempty"`
	Name             string             `json:"name,omitempty"`
	Clusters         []Kafka            `json:"clusters,omitempty"`
	Migrations       []Migration        `json:"migrations,omitempty"`
}

// EveryTopic stands for the topics that no other Migration names.
const EveryTopic = "*"

// A Migration says where a topic belongs: in a Kafka cluster or, without brokers, in the embedded broker.
type Migration struct {
	Topic   string   `json:"topic"`
	Brokers []string `json:"brokers"`
}

// Kafka is a cluster.
type Kafka struct {
	Brokers []string `json:"brokers"`
	TLS     *TLS     `json:"tls,omitempty"`
	SASL    *SASL    `json:"sasl,omitempty"`
}

// SASL is a login to Kafka.
type SASL struct {
	Mechanism string    `json:"mechanism,omitempty"`
	User      string    `json:"user"`
	Password  SecretKey `json:"password"`
}

// Status is what the operator last saw.
type Status struct {
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	State              string             `json:"state,omitempty"`
	Lag                string             `json:"lag,omitempty"`
	Bottleneck         string             `json:"bottleneck,omitempty"`
	Diagnosis          string             `json:"diagnosis,omitempty"`
	Indexers           *int32             `json:"indexers,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
}

// DeepCopy returns a Pipeline that shares nothing with p.
func (p *Pipeline) DeepCopy() *Pipeline { return clone(p) }

// DeepCopyObject implements runtime.Object.
func (p *Pipeline) DeepCopyObject() runtime.Object { return clone(p) }

// DeepCopyObject implements runtime.Object.
func (l *PipelineList) DeepCopyObject() runtime.Object { return clone(l) }

// clone goes through JSON, which these values came from, so that a new field cannot be forgotten.
func clone[T any](value *T) *T {
	copied := new(T)
	text, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(text, copied)
	}
	if err != nil {
		panic(err)
	}
	return copied
}
