package offsets

// Counts say how far a group has got in one queue. queue.Offsets is their public form, and explains the fields.
type Counts struct {
	Appended, Dispatched, Pulled, Finished int64
	Throttled                              bool
	Owner                                  string
}
