package render

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tailrace/deploy/operator/internal/api"
)

func TestQueueNamesAreValidAndDistinct(t *testing.T) {
	long, seen := strings.Repeat("n", 63), map[string]bool{}
	for _, pair := range [][2]string{{"a-b", "c"}, {"a", "b-c"}, {long, "one"}, {long, "two"}} {
		name := queueName(&api.Pipeline{ObjectMeta: metav1.ObjectMeta{Namespace: pair[0], Name: pair[1]}})
		assert.Regexp(t, "^[-_a-z0-9]{1,48}$", name)
		assert.NotContains(t, seen, name)
		seen[name] = true
	}
}

func TestACloudIDTakesThePlaceOfTheURL(t *testing.T) {
	spec := api.Spec{Target: api.Target{CloudID: "shop:ZCRlcw=="}, Queue: api.Queue{Storage: new(resource.MustParse("10Gi"))}}
	rendered, err := NewConfig(&api.Pipeline{Spec: spec})
	require.NoError(t, err)
	assert.Contains(t, rendered.Text, "target:\n  cloud_id: shop:ZCRlcw==\n")
	assert.NotContains(t, rendered.Text, "url:")
}
