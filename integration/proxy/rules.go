package proxy

import (
	"math/rand/v2"
	"net/http"
)

// Outage drops every request.
func Outage(*Request) Fault { return Fault{Drop: true} }

// EveryBulk gives each bulk request the fault.
func EveryBulk(fault Fault) Rule {
	return func(request *Request) Fault {
		if request.Writes == nil {
			return Fault{}
		}
		return fault
	}
}

// NextBulks gives the next bulk requests these faults, one each, and forwards the rest.
func NextBulks(faults ...Fault) Rule {
	return func(request *Request) (fault Fault) {
		if request.Writes != nil && len(faults) > 0 {
			fault, faults = faults[0], faults[1:]
		}
		return fault
	}
}

// SomeBulks gives the fault to the next bulk request, and to that share of the later ones.
func SomeBulks(random *rand.Rand, share float64, fault func(*Request) Fault) Rule {
	first := true
	return func(request *Request) Fault {
		if request.Writes == nil || !first && random.Float64() >= share {
			return Fault{}
		}
		first = false
		return fault(request)
	}
}

// RejectOnce answers 429 to the next write of one document, and leaves later requests to then.
func RejectOnce(id string, then Rule) Rule {
	done := false
	return func(request *Request) Fault {
		if done {
			return then(request)
		}
		for i, write := range request.Writes {
			if write.ID == id {
				done = true
				return Fault{Reject: map[int]bool{i: true}}
			}
		}
		return Fault{}
	}
}

// LimitSize answers 413 to requests of more than that many bytes.
func LimitSize(bytes int) Rule {
	return func(request *Request) Fault {
		if request.Size > bytes {
			return Fault{Status: http.StatusRequestEntityTooLarge}
		}
		return Fault{}
	}
}
