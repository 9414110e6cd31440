package router

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func isMoves(name string) bool { return name == "moves" }

// restartWithoutRemote makes a new router that cannot reach the remote cluster.
func (r *rig) restartWithoutRemote() {
	r.router.Close()
	r.router = New(r.primary, Options{
		Source:  true,
		Connect: func(context.Context, Destination) (Cluster, error) { return nil, errors.New("the cluster is gone") },
	})
}

func TestARetiredTopicFreesItsClusterOnceNoOtherGroupReadsIt(t *testing.T) {
	r := newRig(t)
	_, err := r.move(toRemote)
	require.NoError(t, err)
	require.NoError(t, r.remote.EnsureGroup(t.Context(), "audit", "moves"))
	freed, err := r.router.Retire(t.Context(), "moves", isMoves)
	require.NoError(t, err)
	assert.False(t, freed)
	assert.Len(t, r.remote.finished, 2)
	assert.NotEmpty(t, r.remote.bodies["moves"])

	require.NoError(t, r.remote.DeleteGroup(t.Context(), "audit"))
	freed, err = r.router.Retire(t.Context(), "moves", isMoves)
	require.NoError(t, err)
	assert.True(t, freed)
	assert.Empty(t, r.router.Table().Remotes())
	assert.Empty(t, r.remote.finished)
	assert.Empty(t, r.remote.bodies["moves"])
	assert.Empty(t, r.primary.bodies["moves"])
	assert.NotEmpty(t, r.consume("stays"))

	r.restartWithoutRemote()
	assert.NoError(t, r.router.Recover(t.Context()))
}

func TestAClusterThatIsGoneIsAbandonedOnlyIfItsTopicsAreUnused(t *testing.T) {
	r := newRig(t)
	_, err := r.move(toRemote)
	require.NoError(t, err)
	r.restartWithoutRemote()
	abandoned, err := r.router.AbandonClusters(t.Context(), isMoves)
	require.NoError(t, err)
	assert.False(t, abandoned)
	require.ErrorContains(t, r.router.Recover(t.Context()), "the cluster is gone")

	abandoned, err = r.router.AbandonClusters(t.Context(), func(topic string) bool { return topic == "stays" })
	require.NoError(t, err)
	assert.True(t, abandoned)
	require.NoError(t, r.router.Recover(t.Context()))
	assert.NoError(t, r.send())
}

func TestAClusterThatKeepsATopicIsStillGivenUp(t *testing.T) {
	r := newRig(t)
	_, err := r.move(toRemote)
	require.NoError(t, err)
	r.remote.keeps = errors.New("topics may not be deleted")
	freed, err := r.router.Retire(t.Context(), "moves", isMoves)
	require.NoError(t, err)
	assert.True(t, freed)
	assert.Empty(t, r.router.Table().Remotes())
}
