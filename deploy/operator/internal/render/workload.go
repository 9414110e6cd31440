package render

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"tailrace/deploy/operator/internal/api"
)

const (
	imageUser int64 = 65532
	configDir       = "/etc/tailrace"
	dataDir         = "/var/lib/tailrace"
)

var defaultResources = corev1.ResourceRequirements{
	Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("256Mi")},
	Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("512Mi")},
}

// A workload is what all pods of a Pipeline share.
type workload struct {
	pipeline        *api.Pipeline
	config          *Config
	image, revision string
}

// deployment runs pods that keep nothing. They are replaced all at once, since a source with a new
// queue cannot start while an old one keeps the indexes.
func (w workload) deployment(name, component, role string, replicas int32) *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: meta(w.pipeline, name), Spec: appsv1.DeploymentSpec{
		Replicas: &replicas,
		Selector: &metav1.LabelSelector{MatchLabels: selector(w.pipeline, component)},
		Strategy: appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: selector(w.pipeline, component), Annotations: map[string]string{api.Kind.Group + "/revision": w.revision}},
			Spec:       w.pod(role),
		},
	}}
}

// broker runs the one pod that has the volume. A StatefulSet would not replace a pod that a bad rule keeps from starting.
func (w workload) broker(role string) *appsv1.Deployment {
	deployment := w.deployment(Name(w.pipeline), componentPipeline, role, 1)
	deployment.Spec.Template.Spec.Volumes[0].VolumeSource = corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: Name(w.pipeline)},
	}
	return deployment
}

func (w workload) pod(role string) corev1.PodSpec {
	return corev1.PodSpec{
		AutomountServiceAccountToken: new(false),
		EnableServiceLinks:           new(false), // a service's variables could be taken for Tailrace's own
		ImagePullSecrets:             w.pipeline.Spec.ImagePullSecrets,
		NodeSelector:                 w.pipeline.Spec.NodeSelector,
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), RunAsUser: new(imageUser), RunAsGroup: new(imageUser),
			FSGroup: new(imageUser), FSGroupChangePolicy: new(corev1.FSGroupChangeOnRootMismatch),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Containers: []corev1.Container{w.container(role)},
		Volumes: []corev1.Volume{
			{Name: "data", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
			{Name: "config", VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: w.files()}}},
		},
	}
}

func (w workload) container(role string) corev1.Container {
	return corev1.Container{
		Name:  "tailrace",
		Image: cmp.Or(w.pipeline.Spec.Image, w.image),
		Args:  []string{"run", "--role", role},
		Env:   w.variables(),
		Ports: []corev1.ContainerPort{{Name: portName, Protocol: corev1.ProtocolTCP, ContainerPort: w.config.port()}},
		// Recovering a large log takes time. An outage of MySQL or of search fails no probe.
		StartupProbe:             w.probe("/healthz", 2, 300),
		LivenessProbe:            w.probe("/healthz", 10, 6),
		ReadinessProbe:           w.probe("/readyz", 10, 3),
		Resources:                *cmp.Or(w.pipeline.Spec.Resources, &defaultResources),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext: &corev1.SecurityContext{
			ReadOnlyRootFilesystem: new(true), AllowPrivilegeEscalation: new(false),
			Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
		VolumeMounts: []corev1.VolumeMount{{Name: "data", MountPath: cmp.Or(w.config.own.DataDir, dataDir)}, {Name: "config", MountPath: configDir, ReadOnly: true}},
	}
}

func (w workload) variables() []corev1.EnvVar {
	variables := []corev1.EnvVar{{Name: "TAILRACE_CONFIG", Value: configDir + "/" + configFile}, {Name: "TAILRACE_AUTO_RELOAD", Value: "true"}}
	// The image's own variables would override the file.
	for _, own := range []corev1.EnvVar{{Name: "TAILRACE_LISTEN", Value: w.config.own.Listen}, {Name: "TAILRACE_DATA_DIR", Value: w.config.own.DataDir}} {
		if own.Value != "" {
			variables = append(variables, own)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(w.pipeline.Spec.Env)) {
		secret := w.pipeline.Spec.Env[name]
		variables = append(variables, corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{
			LocalObjectReference: corev1.LocalObjectReference{Name: secret.Name}, Key: secret.Key,
		}}})
	}
	return variables
}

func (w workload) probe(path string, periodSeconds, failures int32) *corev1.Probe {
	return &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromString(portName), Scheme: w.config.scheme()}},
		PeriodSeconds: periodSeconds, TimeoutSeconds: 5, FailureThreshold: failures,
	}
}

func (w workload) files() []corev1.VolumeProjection {
	sources := []corev1.VolumeProjection{{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: corev1.LocalObjectReference{Name: Name(w.pipeline)}}}}
	for _, name := range slices.Sorted(maps.Keys(w.config.Files)) {
		secret := w.config.Files[name]
		sources = append(sources, corev1.VolumeProjection{Secret: &corev1.SecretProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: secret.Name}, Items: []corev1.KeyToPath{{Key: secret.Key, Path: name}},
		}})
	}
	return sources
}
