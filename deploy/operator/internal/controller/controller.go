// Package controller keeps each Pipeline's objects as rendered, and its status true.
package controller

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"tailrace/deploy/operator/internal/api"
	"tailrace/deploy/operator/internal/render"
)

// workers keeps a pipeline that does not answer from delaying the others.
const workers = 8

// Options configure the controller.
type Options struct {
	Image    string        // for a Pipeline that names none
	Interval time.Duration // between two looks at a pipeline's status
	HTTP     *http.Client  // reaches the pipelines' services
}

type reconciler struct {
	Options
	cluster client.Client
}

// Add gives the controller to a manager.
func Add(m manager.Manager, options Options) error {
	r := &reconciler{Options: options, cluster: m.GetClient()}
	return builder.ControllerManagedBy(m).
		For(&api.Pipeline{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Owns(&appsv1.Deployment{}).Owns(&corev1.Service{}).Owns(&corev1.ConfigMap{}).Owns(&corev1.PersistentVolumeClaim{}).
		WatchesMetadata(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(r.usersOf)).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(r)
}

// usersOf finds the Pipelines that use a Secret.
func (r *reconciler) usersOf(ctx context.Context, secret client.Object) (users []reconcile.Request) {
	var pipelines api.PipelineList
	if err := r.cluster.List(ctx, &pipelines, client.InNamespace(secret.GetNamespace())); err != nil {
		log.FromContext(ctx).Error(err, "cannot tell who uses a Secret; each Pipeline's next look will notice")
	}
	for _, pipeline := range pipelines.Items {
		config, _ := render.NewConfig(&pipeline) // Reconcile reports a failure
		for _, key := range slices.AppendSeq(slices.Collect(maps.Values(config.Files)), maps.Values(pipeline.Spec.Env)) {
			if key.Name == secret.GetName() {
				users = append(users, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&pipeline)})
			}
		}
	}
	return users
}

// Reconcile does nothing for a deleted Pipeline: Kubernetes removes its objects, and its indexes stay.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var pipeline api.Pipeline
	if err := r.cluster.Get(ctx, request.NamespacedName, &pipeline); err != nil || pipeline.DeletionTimestamp != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	before := pipeline.DeepCopy()
	var running *applied
	config, problem := render.NewConfig(&pipeline)
	if problem == nil {
		running, problem = r.apply(ctx, &pipeline, config)
	}
	pods := r.serviceOf(ctx, &pipeline, config)
	rolledOut := problem == nil && running.awaited() == ""
	if rolledOut { // until then, a pod may lack a cluster's login
		migrate(ctx, &pipeline, service{pods.client, pods.url, running.token})
	} else {
		postponeMigration(&pipeline)
	}
	setReadiness(&pipeline, running, observe(ctx, &pipeline, pods), problem)
	// Only a source that has taken over the volume's state reports a lag.
	if rolledOut && running.handOver && pipeline.Status.State != stateUnknown {
		problem = r.remove(ctx, &pipeline, render.Claim(&pipeline))
	}

	// A failure is not returned, since backing off would let the reported lag grow stale.
	problem = errors.Join(problem, client.IgnoreNotFound(r.cluster.Status().Patch(ctx, &pipeline, client.MergeFrom(before))))
	if problem != nil && ctx.Err() == nil {
		log.FromContext(ctx).Info("will try again", "problem", problem.Error())
	}
	return reconcile.Result{RequeueAfter: r.Interval}, nil
}
