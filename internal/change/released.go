package change

// The exported APIs of binlog and indexer were released with these names, so their signatures still need them.

// A Mirror is a Sink.
type Mirror interface{ Sink }

// A Feed is a TopicSpec.
type Feed struct {
	Topic    string
	Taps     []Input
	KeysOnly bool
	Alias    string
}

// Spec converts a Feed.
func (f Feed) Spec() TopicSpec {
	return TopicSpec{Topic: f.Topic, Inputs: f.Taps, KeysOnly: f.KeysOnly, Alias: f.Alias}
}

// Feed undoes Feed.Spec.
func (s TopicSpec) Feed() Feed {
	return Feed{Topic: s.Topic, Taps: s.Inputs, KeysOnly: s.KeysOnly, Alias: s.Alias}
}
