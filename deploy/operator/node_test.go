package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// No kubelet runs here. This file does its part: it runs the real binary with a pod's arguments, variables and files.

var binary = sync.OnceValues(func() (string, error) {
	path := filepath.Join(scratch, "tailrace")
	if output, err := exec.Command("go", "-C", "../..", "build", "-o", path, "./cmd/tailrace").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, nil
})

// endpoints has the loopback address behind each service's host and port.
var endpoints sync.Map

func dialService(ctx context.Context, network, address string) (net.Conn, error) {
	if endpoint, found := endpoints.Load(address); found {
		return new(net.Dialer).DialContext(ctx, network, fmt.Sprint(endpoint))
	}
	return nil, errors.New("the service has no endpoint")
}

type pod struct {
	t             *testing.T
	env           []string
	addr, logFile string
	stop          func()
	// projected has the directory of each volume with the configuration and secrets.
	projected map[string]corev1.Volume
}

// startPods runs all of a Deployment's replicas, and reports them ready.
func startPods(t *testing.T, deployment *appsv1.Deployment) (pods []*pod) {
	t.Helper()
	count := *deployment.Spec.Replicas
	for range count {
		pods = append(pods, startPod(t, deployment.Spec.Template))
	}
	kubectl(t, "patch", "deployment", deployment.Name, "--subresource=status", "--type=merge", "--patch",
		fmt.Sprintf(`{"status": {"observedGeneration": %d, "replicas": %[2]d, "updatedReplicas": %[2]d, "readyReplicas": %[2]d}}`, deployment.Generation, count))
	return pods
}

func startPod(t *testing.T, template corev1.PodTemplateSpec) *pod {
	t.Helper()
	container := template.Spec.Containers[slices.IndexFunc(template.Spec.Containers, func(c corev1.Container) bool { return c.Name == "tailrace" })]
	var paths []string
	projected := map[string]corev1.Volume{}
	for _, mount := range container.VolumeMounts {
		volume := template.Spec.Volumes[slices.IndexFunc(template.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		dir := mountVolume(t, volume)
		paths = append(paths, mount.MountPath, dir)
		if volume.Projected != nil {
			projected[dir] = volume
		}
	}
	require.Contains(t, paths, "/var/lib/tailrace", "the root is read-only, so the image's data directory needs a volume")
	p := &pod{t: t, addr: freeAddr(t), logFile: filepath.Join(t.TempDir(), "log"), projected: projected}
	for _, variable := range append([]string{"TAILRACE_DATA_DIR=/var/lib/tailrace", "TAILRACE_LISTEN=" + p.addr}, variables(t, container)...) {
		name, value, _ := strings.Cut(variable, "=")
		if address, err := url.Parse(value); err == nil {
			if endpoint, found := endpoints.Load(address.Host); found {
				value = fmt.Sprint("http://", endpoint)
			}
		}
		p.env = append(p.env, name+"="+strings.NewReplacer(paths...).Replace(value))
	}
	args := container.Args
	if args == nil {
		args = []string{"run"} // the image's
	}
	p.start(args)
	p.joinServices(template.Labels)
	return p
}

func (p *pod) command(args ...string) *exec.Cmd {
	program, err := binary()
	require.NoError(p.t, err)
	cmd := exec.Command(program, args...)
	cmd.Env = p.env
	return cmd
}

func (p *pod) start(args []string) {
	log, err := os.Create(p.logFile)
	require.NoError(p.t, err)
	defer log.Close()
	cmd := p.command(args...)
	cmd.Stderr = log
	require.NoError(p.t, cmd.Start())
	p.stop = sync.OnceFunc(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // Wait tells if it has gone
		if err := cmd.Wait(); err != nil || p.t.Failed() {
			p.t.Errorf("tailrace %s ended with %v:\n%s", args, err, p.log())
		}
	})
	p.t.Cleanup(p.stop)
}

func (p *pod) log() string {
	text, err := os.ReadFile(p.logFile)
	assert.NoError(p.t, err)
	return string(text)
}

func (p *pod) awaitLog(words string) {
	p.t.Helper()
	require.Eventually(p.t, func() bool { return strings.Contains(p.log(), words) }, patience, patience/1000, words)
}

// exec is kubectl exec.
func (p *pod) exec(args ...string) string {
	p.t.Helper()
	output, err := p.command(args...).CombinedOutput()
	require.NoError(p.t, err, "%s", output)
	return string(output)
}

func (p *pod) wait() {
	p.t.Helper()
	p.exec("wait", "--strict", "--timeout", patience.String())
}

func (p *pod) joinServices(podLabels labels.Set) {
	var services corev1.ServiceList
	require.NoError(p.t, admin.List(p.t.Context(), &services))
	for _, service := range services.Items {
		if len(service.Spec.Selector) > 0 && labels.SelectorFromSet(service.Spec.Selector).Matches(podLabels) {
			endpoints.Store(fmt.Sprintf("%s.%s.svc:%d", service.Name, service.Namespace, service.Spec.Ports[0].Port), p.addr)
		}
	}
}

// freeAddr stays below the ports that the kernel gives to outgoing connections.
func freeAddr(t *testing.T) string {
	for {
		if listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", 20000+rand.IntN(12000))); err == nil {
			require.NoError(t, listener.Close())
			return listener.Addr().String()
		}
	}
}

func variables(t *testing.T, container corev1.Container) (env []string) {
	for _, source := range container.EnvFrom {
		for name, value := range await[corev1.Secret](t, source.SecretRef.Name, nil).Data {
			env = append(env, name+"="+string(value))
		}
	}
	for _, variable := range container.Env {
		if from := variable.ValueFrom; from != nil {
			variable.Value = string(await[corev1.Secret](t, from.SecretKeyRef.Name, nil).Data[from.SecretKeyRef.Key])
		}
		env = append(env, variable.Name+"="+variable.Value)
	}
	return env
}

func mountVolume(t *testing.T, volume corev1.Volume) string {
	if claim := volume.PersistentVolumeClaim; claim != nil {
		return filepath.Join(scratch, string(await[corev1.PersistentVolumeClaim](t, claim.ClaimName, nil).UID))
	}
	dir := t.TempDir()
	if volume.Projected != nil {
		project(t, dir, volume)
	}
	return dir
}

// syncVolumes gives a running pod what its ConfigMap and its Secrets hold now, as the kubelet does within a minute or two.
func (p *pod) syncVolumes() {
	for dir, volume := range p.projected {
		project(p.t, dir, volume)
	}
}

func project(t *testing.T, dir string, volume corev1.Volume) {
	t.Helper()
	write := func(name string, content []byte) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, ".new"), content, 0o400))
		require.NoError(t, os.Rename(filepath.Join(dir, ".new"), filepath.Join(dir, name)))
	}
	for _, source := range volume.Projected.Sources {
		if source.ConfigMap != nil {
			for name, text := range await[corev1.ConfigMap](t, source.ConfigMap.Name, nil).Data {
				write(name, []byte(text))
			}
			continue
		}
		data := await[corev1.Secret](t, source.Secret.Name, nil).Data
		for _, item := range source.Secret.Items {
			write(item.Path, data[item.Key])
		}
		if source.Secret.Items == nil {
			for name, content := range data {
				write(name, content)
			}
		}
	}
}
