package controller

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tailrace/deploy/operator/internal/api"
	"tailrace/deploy/operator/internal/render"
)

const fieldOwner = client.FieldOwner("tailrace-operator")

// applied is a Pipeline as the API server has it.
type applied struct {
	deployments []*appsv1.Deployment
	token       string
	revision    string // of the file
	handOver    bool   // it is on Kafka, and still has the embedded broker's volume
}

// apply brings a Pipeline's objects into being.
// With a Secret missing or a name taken it changes no workload, so what runs keeps running.
func (r *reconciler) apply(ctx context.Context, pipeline *api.Pipeline, config *render.Config) (*applied, error) {
	token, err := r.token(ctx, pipeline)
	if err != nil {
		return nil, err
	}
	revision, err := r.revision(ctx, pipeline, config, token)
	if err != nil {
		return nil, err
	}
	claim, err := r.owned(ctx, pipeline, render.Claim(pipeline))
	if err != nil {
		return nil, err
	}
	handOver := claim != nil && pipeline.Spec.Queue.Kafka != nil
	objects := render.NewObjects(pipeline, config, r.Image, revision, handOver)
	for _, object := range objects.Wanted {
		existing, err := r.existing(ctx, object)
		if err != nil {
			return nil, err
		}
		if existing != nil && !metav1.IsControlledBy(existing, pipeline) {
			return nil, r.nameTaken(existing)
		}
	}
	for _, object := range objects.Wanted {
		if err := r.write(ctx, object); err != nil {
			return nil, err
		}
	}
	for _, object := range objects.Unwanted {
		if err := r.remove(ctx, pipeline, object); err != nil {
			return nil, err
		}
	}
	return &applied{objects.Deployments, token, config.Revision, handOver}, nil
}

// token returns the token of a pipeline's API, after creating it if need be. A user may supply the Secret instead.
func (r *reconciler) token(ctx context.Context, pipeline *api.Pipeline) (string, error) {
	key := api.SecretKey{Name: render.Name(pipeline), Key: render.TokenKey}
	token, err := r.secret(ctx, pipeline, key)
	if apierrors.IsNotFound(err) {
		secret := render.NewToken(pipeline)
		token, err = secret.Data[key.Key], r.cluster.Create(ctx, secret)
	}
	return strings.TrimRight(string(token), "\r\n"), err // as Tailrace reads it
}

func (r *reconciler) secret(ctx context.Context, pipeline *api.Pipeline, key api.SecretKey) ([]byte, error) {
	var secret corev1.Secret
	if err := r.cluster.Get(ctx, client.ObjectKey{Namespace: pipeline.Namespace, Name: key.Name}, &secret); err != nil {
		return nil, fmt.Errorf("%w; the Pipeline needs this Secret, with the key %q", err, key.Key)
	}
	value, found := secret.Data[key.Key]
	if !found {
		return nil, fmt.Errorf("the Secret %q has no key %q; add it, or name one of %q", key.Name, key.Key, slices.Sorted(maps.Keys(secret.Data)))
	}
	return value, nil
}

// revision changes with all that pods read only at their start: the variables, and the settings that a reload cannot
// apply. They read secret files again by themselves, so those only have to exist.
func (r *reconciler) revision(ctx context.Context, pipeline *api.Pipeline, config *render.Config, token string) (string, error) {
	for _, name := range slices.Sorted(maps.Keys(config.Files)) {
		if _, err := r.secret(ctx, pipeline, config.Files[name]); err != nil {
			return "", err
		}
	}
	if len(pipeline.Spec.Env) == 0 {
		return config.FixedRevision, nil
	}
	sum := hmac.New(sha256.New, []byte(token)) // so that it cannot confirm a guessed secret
	fmt.Fprintf(sum, "%q", config.FixedRevision)
	for _, name := range slices.Sorted(maps.Keys(pipeline.Spec.Env)) {
		value, err := r.secret(ctx, pipeline, pipeline.Spec.Env[name])
		if err != nil {
			return "", err
		}
		fmt.Fprintf(sum, "%q", value)
	}
	return hex.EncodeToString(sum.Sum(nil)[:8]), nil
}

// existing returns the cluster's object of that kind and name, or nil.
func (r *reconciler) existing(ctx context.Context, object client.Object) (client.Object, error) {
	found, _ := object.DeepCopyObject().(client.Object)
	if err := r.cluster.Get(ctx, client.ObjectKeyFromObject(object), found); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return found, nil
}

func (r *reconciler) nameTaken(object client.Object) error {
	kind, _ := r.cluster.GroupVersionKindFor(object) // it was just read
	return fmt.Errorf("the %s %q is not this Pipeline's; remove it, or give the Pipeline another name", kind.Kind, object.GetName())
}

// write applies an object on the server, which keeps others' fields and restores ours, and fills it from the reply.
func (r *reconciler) write(ctx context.Context, object client.Object) error {
	kind, err := r.cluster.GroupVersionKindFor(object)
	if err != nil {
		return err
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return err
	}
	delete(fields, "status")
	sent := &unstructured.Unstructured{Object: fields}
	sent.SetGroupVersionKind(kind)
	if err := r.cluster.Apply(ctx, client.ApplyConfigurationFromUnstructured(sent), fieldOwner, client.ForceOwnership); err != nil {
		return err
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(sent.Object, object)
}

// owned is existing, but for an object that is another's or is being deleted.
func (r *reconciler) owned(ctx context.Context, pipeline *api.Pipeline, object client.Object) (client.Object, error) {
	existing, err := r.existing(ctx, object)
	if existing == nil || !metav1.IsControlledBy(existing, pipeline) || existing.GetDeletionTimestamp() != nil {
		return nil, err
	}
	return existing, nil
}

func (r *reconciler) remove(ctx context.Context, pipeline *api.Pipeline, object client.Object) error {
	existing, err := r.owned(ctx, pipeline, object)
	if existing == nil {
		return err
	}
	return client.IgnoreNotFound(r.cluster.Delete(ctx, existing, client.Preconditions{UID: new(existing.GetUID())}))
}
