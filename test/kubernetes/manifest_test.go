// Package kubernetes checks deploy/kubernetes.yml against the Go types of the Kubernetes API.
// It is a module of its own, to keep those out of the product's go.mod. test/compose runs the
// manifest's pods under Docker.
package kubernetes

import (
	"os"
	"slices"
	"strings"
	"testing"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/intstr"
)

type manifest struct {
	services map[string]*core.Service
	budget   *policy.PodDisruptionBudget
	set      *apps.StatefulSet
}

// decode refuses what the API server's strict mode does: an unknown kind, an unknown or
// repeated field, and a value of the wrong type.
func decode(text string) (manifest, error) {
	m := manifest{services: map[string]*core.Service{}}
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(core.AddToScheme, apps.AddToScheme, policy.AddToScheme)
	if err := groups.AddToScheme(scheme); err != nil {
		return m, err
	}
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	for document := range strings.SplitSeq(text, "\n---\n") {
		object, _, err := decoder.Decode([]byte(document), nil, nil)
		if err != nil {
			return m, err
		}
		switch object := object.(type) {
		case *core.Service:
			m.services[object.Name] = object
		case *policy.PodDisruptionBudget:
			m.budget = object
		case *apps.StatefulSet:
			m.set = object
		}
	}
	return m, nil
}

func readManifest(t *testing.T) string {
	text, err := os.ReadFile("../../deploy/kubernetes.yml")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheDecoderIsStrict(t *testing.T) {
	for right, wrong := range map[string]string{
		"readinessProbe:": "readynessProbe:",
		"clusterIP:":      "clusterIp:",
		"replicas: 3":     "replicas: three",
		"policy/v1":       "policy/v1beta1",
		"memory: 3Gi":     "memory: 3GiB",
	} {
		if _, err := decode(strings.Replace(readManifest(t), right, wrong, 1)); err == nil {
			t.Errorf("%q was accepted", wrong)
		}
	}
}

func TestTheManifestsPartsFitTogether(t *testing.T) {
	m, err := decode(readManifest(t))
	if err != nil {
		t.Fatal(err)
	}
	pod := m.set.Spec.Template
	container := pod.Spec.Containers[0]
	checkSelector := func(owner string, selector labels.Set) {
		if len(selector) == 0 || !selector.AsSelector().Matches(labels.Set(pod.Labels)) {
			t.Errorf("%s selects %v, which is not the pods", owner, selector)
		}
	}
	checkPort := func(owner string, port intstr.IntOrString) {
		if !slices.ContainsFunc(container.Ports, func(p core.ContainerPort) bool { return p.Name == port.StrVal }) {
			t.Errorf("%s uses the port %q, which the container lacks", owner, port.String())
		}
	}

	checkSelector("the set", m.set.Spec.Selector.MatchLabels)
	checkSelector("the budget", m.budget.Spec.Selector.MatchLabels)
	checkSelector("the spread over zones", pod.Spec.TopologySpreadConstraints[0].LabelSelector.MatchLabels)
	for name, service := range m.services {
		checkSelector(name, service.Spec.Selector)
		for _, port := range service.Spec.Ports {
			checkPort(name, port.TargetPort)
		}
	}
	for _, probe := range []*core.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		checkPort("a probe", probe.HTTPGet.Port)
	}
	volumes := []string{pod.Spec.Volumes[0].Name, m.set.Spec.VolumeClaimTemplates[0].Name}
	for _, mount := range container.VolumeMounts {
		if !slices.Contains(volumes, mount.Name) {
			t.Errorf("there is no volume %q", mount.Name)
		}
	}

	peers := m.services[m.set.Spec.ServiceName]
	if peers == nil || peers.Spec.ClusterIP != core.ClusterIPNone || !peers.Spec.PublishNotReadyAddresses {
		t.Error("pods that are not ready yet cannot find each other")
	}
	if m.set.Spec.PodManagementPolicy != apps.ParallelPodManagement {
		t.Error("the first pod would wait for seeds that wait for it")
	}
	if allowed := m.budget.Spec.MaxUnavailable.IntValue(); allowed != 1 {
		t.Errorf("the budget lets %d pods go at once", allowed)
	}
}
