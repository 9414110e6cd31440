package queue

// Crash ends a queue in Kafka as the death of its process would.
func (k *Kafka) Crash() { k.cluster.Crash() }

// Between has a function called between any two durable steps of a move, a split batch or a recovery.
func (r *Router) Between(step func() error) { r.routes.AfterEachStep(step) }
