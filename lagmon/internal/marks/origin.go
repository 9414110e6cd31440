package marks

import "time"

// briefLag is lag so short that where it is now is also where it arose.
const briefLag = 2 * time.Second

// An Origin splits lag by the stages at which it arose. Shares tell where the oldest change is now: a change that was
// held for a minute at dispatch counts there under refresh, in the second before it becomes searchable.
type Origin struct {
	seconds [Done]float64
	at      time.Time
}

// Note takes the shares of one moment, and gives the same total split by origin, in seconds. The time since the last
// call goes to the stages that have the lag now, and older causes fade as the changes that met them pass.
func (o *Origin) Note(now time.Time, shares [Done]time.Duration) [Done]float64 {
	var total time.Duration
	var known float64
	for stage, share := range shares {
		total += share
		known += o.seconds[stage]
	}
	if total < briefLag {
		o.seconds, known = [Done]float64{}, 0
	}
	fresh := max(min(now.Sub(o.at), total).Seconds(), total.Seconds()-known)
	o.at = now
	for stage, share := range shares {
		if total > 0 {
			added := fresh * share.Seconds() / total.Seconds()
			o.seconds[stage] = (o.seconds[stage] + added) * total.Seconds() / (known + fresh)
		}
	}
	return o.seconds
}
