package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	namespace = "shop"
	patience  = 3 * time.Minute
)

// All tests share one API server, with the operator installed from its manifests.
var (
	scratch string
	admin   client.Client
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // these tests mostly wait
	if err := withCluster(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func withCluster(m *testing.M) (err error) {
	for _, variable := range []string{"KUBEBUILDER_ASSETS", "TAILRACE_TEST_MYSQL", "TAILRACE_TEST_SEARCH", "TAILRACE_TEST_KAFKA"} {
		if os.Getenv(variable) == "" {
			return fmt.Errorf("%s is not set: run these tests with `make test-operator`", variable)
		}
	}
	log.SetLogger(logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})))
	if scratch, err = os.MkdirTemp("", "tailrace-operator-"); err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	cluster := &envtest.Environment{UseExistingCluster: new(false), ControlPlaneStartTimeout: patience, ControlPlaneStopTimeout: patience}
	cluster.ControlPlane.GetAPIServer().Configure().
		Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none").
		Append("enable-admission-plugins", "OwnerReferencesPermissionEnforcement")
	asAdmin, err := cluster.Start()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Stop()) }()
	if err := install(asAdmin, cluster.KubeConfig); err != nil {
		return err
	}
	stop, err := startOperator(asAdmin)
	if err != nil {
		return err
	}
	m.Run()
	return stop()
}

func install(asAdmin *rest.Config, kubeconfig []byte) error {
	kinds, err := newScheme()
	if err = errors.Join(err, os.WriteFile(filepath.Join(scratch, "kubeconfig"), kubeconfig, 0o600)); err != nil {
		return err
	}
	for _, step := range []string{
		"create namespace " + namespace,
		// A workload whose pods this would refuse gets a warning, which fails the command.
		"label namespace " + namespace + " pod-security.kubernetes.io/enforce=restricted pod-security.kubernetes.io/warn=restricted",
		"apply --warnings-as-errors -f manifests",
		"wait --for condition=established --timeout 3m crd/pipelines.tailrace.dev",
	} {
		if _, err := tool("", "kubectl", strings.Fields(step)...); err != nil {
			return err
		}
	}
	admin, err = client.New(asAdmin, client.Options{Scheme: kinds})
	return err
}

// startOperator runs the operator with its Deployment's arguments and service account.
func startOperator(asAdmin *rest.Config) (stop func() error, err error) {
	var deployment appsv1.Deployment
	if err := admin.Get(context.Background(), named("tailrace-operator"), &deployment); err != nil {
		return nil, err
	}
	pod := deployment.Spec.Template.Spec
	asOperator := rest.AnonymousClientConfig(asAdmin)
	if asOperator.BearerToken, err = tool("", "kubectl", "create", "token", pod.ServiceAccountName); err != nil {
		return nil, err
	}
	flags := flag.NewFlagSet("operator", flag.ContinueOnError)
	o := defineFlags(flags)
	args := strings.ReplaceAll(strings.Join(pod.Containers[0].Args, " "), "$(NAMESPACE)", namespace)
	if err := flags.Parse(strings.Fields(args + " --health=0 --interval=1s")); err != nil {
		return nil, err
	}
	o.HTTP.Transport = &http.Transport{DialContext: dialService, DisableKeepAlives: true}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- o.run(ctx, asOperator) }()
	return func() error { cancel(); return <-ended }, nil
}

// tool runs kubectl or helm on the tests' API server.
func tool(input, program string, args ...string) (string, error) {
	var problems strings.Builder
	cmd := exec.Command(filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), program), append([]string{"--namespace", namespace}, args...)...)
	cmd.Env = []string{"HOME=" + scratch, "KUBECONFIG=" + filepath.Join(scratch, "kubeconfig")}
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &problems
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, &problems)
	}
	return strings.TrimSpace(string(output)), err
}

func kubectl(t *testing.T, args ...string) string {
	t.Helper()
	output, err := tool("", "kubectl", args...)
	require.NoError(t, err)
	return output
}

func apply(t *testing.T, manifest string, args ...any) {
	t.Helper()
	_, err := tool(fmt.Sprintf(manifest, args...), "kubectl", "apply", "-f", "-")
	require.NoError(t, err)
}

func setSecret(t *testing.T, name, data string, args ...any) {
	t.Helper()
	apply(t, "apiVersion: v1\nkind: Secret\nmetadata: {name: %s}\nstringData: {%s}", name, fmt.Sprintf(data, args...))
}

func named(name string) client.ObjectKey { return client.ObjectKey{Namespace: namespace, Name: name} }

// await returns an object once it exists and passes the check, which may be nil.
func await[T any, P interface {
	*T
	client.Object
}](t *testing.T, name string, check func(*assert.CollectT, P)) (object P) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		object = new(T)
		require.NoError(c, admin.Get(t.Context(), named(name), object))
		if check != nil {
			check(c, object)
		}
	}, patience, 50*time.Millisecond)
	return object
}

// awaitDeleted accepts a deletion that waits on a finalizer, since the controllers that lift them do not run here.
func awaitDeleted(t *testing.T, name string, object client.Object) {
	t.Helper()
	require.Eventually(t, func() bool {
		err := admin.Get(t.Context(), named(name), object)
		return err != nil && client.IgnoreNotFound(err) == nil || object.GetDeletionTimestamp() != nil
	}, patience, 50*time.Millisecond, name)
}
