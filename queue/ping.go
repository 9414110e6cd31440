package queue

import "context"

// Ping returns nil if any of the cluster's brokers answers before ctx ends, and its ACLs let the user write.
func (k *Kafka) Ping(ctx context.Context) error { return k.cluster.ExplainLogin(k.cluster.Ping(ctx)) }

// Ping returns nil if each Kafka cluster that a topic has moved to answers before ctx ends. It does not ask the
// primary queue.
func (r *Router) Ping(ctx context.Context) error {
	for _, remote := range r.routes.Table().Remotes() {
		if err := remote.Ping(ctx); err != nil {
			return err
		}
	}
	return nil
}
