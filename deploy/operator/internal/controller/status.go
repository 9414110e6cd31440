package controller

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tailrace/deploy/operator/internal/api"
	"tailrace/deploy/operator/internal/render"
)

const (
	statusTimeout  = 5 * time.Second
	conditionReady = "Ready"
	stateUnknown   = "unknown"
)

// A fileInForce is what a pipeline reports of its configuration. Revision is empty if it did not answer, or cannot reload.
type fileInForce struct{ Revision, Refused string }

// observe copies a pipeline's own report into its status. Without an answer the lag is unknown, not what it last was.
func observe(ctx context.Context, pipeline *api.Pipeline, pods service) fileInForce {
	var report struct {
		State, Bottleneck, Diagnosis string
		LagSeconds                   *float64 `json:"lag_seconds"`
		Configuration                fileInForce
	}
	status := &pipeline.Status
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	if err := pods.call(ctx, "/v1/status", nil, &report); err != nil {
		status.State, status.Lag, status.Bottleneck = stateUnknown, "", ""
		status.Diagnosis = fmt.Sprintf("Tailrace does not answer; see kubectl logs deploy/%s (%v)", render.Name(pipeline), err)
		return fileInForce{}
	}
	status.State, status.Lag, status.Bottleneck, status.Diagnosis = report.State, "", report.Bottleneck, report.Diagnosis
	if report.LagSeconds != nil {
		status.Lag = time.Duration(*report.LagSeconds * float64(time.Second)).Round(100 * time.Millisecond).String()
	}
	return report.Configuration
}

// awaited names a Deployment whose pods are not all new and ready, if there is one.
func (a *applied) awaited() string {
	for _, deployment := range a.deployments {
		wanted, has := *deployment.Spec.Replicas, deployment.Status
		if has.ObservedGeneration < deployment.Generation || has.Replicas != wanted || has.UpdatedReplicas != wanted || has.ReadyReplicas != wanted {
			return deployment.Name
		}
	}
	return ""
}

// setReadiness says whether the declared pods all run, with the declared file. The state says whether search is up to date.
func setReadiness(pipeline *api.Pipeline, running *applied, file fileInForce, problem error) {
	pipeline.Status.ObservedGeneration = pipeline.Generation
	if problem != nil {
		setCondition(pipeline, conditionReady, false, "NotApplied", problem.Error())
		pipeline.Status.Diagnosis = "Not applied: " + problem.Error()
		return
	}
	pipeline.Status.Indexers = &running.deployments[len(running.deployments)-1].Status.ReadyReplicas
	switch awaited := running.awaited(); {
	case running.handOver:
		setCondition(pipeline, conditionReady, false, "HandingOver", "one pod is taking the embedded broker's state to Kafka")
	case awaited != "":
		setCondition(pipeline, conditionReady, false, "RollingOut", "waiting for the pods of deploy/"+awaited)
	case file.Revision != "" && file.Revision != running.revision && file.Refused != "":
		setCondition(pipeline, conditionReady, false, "ReloadRefused", "the earlier configuration stays in force: "+file.Refused)
	case file.Revision != "" && file.Revision != running.revision:
		setCondition(pipeline, conditionReady, false, "Reloading", "waiting for Kubernetes to give the pods the new file")
	default:
		setCondition(pipeline, conditionReady, true, "Running", "")
	}
}

func setCondition(pipeline *api.Pipeline, kind string, holds bool, reason, message string) {
	condition := metav1.Condition{Type: kind, Status: metav1.ConditionFalse, Reason: reason, Message: message, ObservedGeneration: pipeline.Generation}
	if holds {
		condition.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&pipeline.Status.Conditions, condition)
}
