package integration

import (
	"fmt"
	"net/http"
	"strconv"
	"time"

	"tailrace/integration/harness"
	"tailrace/integration/proxy"
)

// actions are the directives that may stand among a case's changes.
var actions = map[string]func(a *actor, argument string){
	"sync":  whenLive((*actor).sync),
	"stop":  whenLive(func(a *actor) { a.ask(cueStop) }),
	"start": whenLive(func(a *actor) { a.ask(cueStart) }),
	"kill":  whenLive(func(a *actor) { a.ask(cueKill) }),
	"sleep": func(a *actor, argument string) {
		pause, err := time.ParseDuration(argument)
		harness.Must(a.t, err)
		time.Sleep(pause)
	},

	"purge":     alone(func(a *actor, _ string) { a.stage.server.PurgeBinlogs(a.t) }),
	"cut-after": alone(func(a *actor, bytes string) { a.stage.source.DownAfter(a.number(bytes)) }),
	"silence": alone(func(a *actor, _ string) {
		a.goLive()
		a.sync()
		a.stage.source.Silence()
	}),
	"limit": alone(func(a *actor, bytes string) { a.stage.target.Inject(proxy.LimitSize(a.number(bytes))) }),
	"reject": alone(func(a *actor, id string) {
		a.stage.target.Inject(proxy.RejectOnce(id, proxy.NextBulks(proxy.Fault{Status: http.StatusTooManyRequests})))
	}),
	"hold": alone(func(a *actor, _ string) {
		held := make(chan struct{})
		a.stage.target.Inject(proxy.NextBulks(proxy.Fault{Hold: held}))
		a.lift = func() { close(held) }
	}),
	"block": alone(func(a *actor, block string) {
		set := func(value string) {
			a.onIndex(http.MethodPut, "/_settings", fmt.Sprintf(`{"index.blocks.%s": %s}`, block, value))
		}
		set("true")
		a.lift = func() { set("null") }
	}),
	"delete-document": alone(func(a *actor, id string) {
		a.stage.pipeline.Drifts = true
		a.onIndex(http.MethodDelete, "/_doc/"+id, "")
	}),
	"lift": alone(func(a *actor, _ string) {
		a.stage.source.Up()
		a.lift()
	}),

	"await-fault": alone(func(a *actor, _ string) {
		a.goLive()
		a.onStage(func(s *stage) {
			s.pipeline.Eventually("the fault strikes", func() bool { return s.source.Faults()+s.target.Faults() > 0 })
		})
	}),
	"first-copy": alone(func(a *actor, _ string) {
		if a.mode == copied {
			a.goLive()
			a.sync()
		}
	}),
	"pending": alone(func(a *actor, _ string) {
		a.goLive()
		a.onStage(func(s *stage) { s.pipeline.WaitFails() })
	}),
	"second-pipeline": alone(func(a *actor, _ string) {
		a.second = harness.New(a.t, a.database)
		a.second.AddIndex(a.rules[0])
		startEqual(a.second)
	}),
}

// whenLive is for steps that mean nothing while the mode keeps the process stopped.
func whenLive(action func(*actor)) func(*actor, string) {
	return func(a *actor, _ string) {
		if a.live {
			action(a)
		}
	}
}

// alone is for steps that would disturb the other cases of a shared process.
func alone(action func(*actor, string)) func(*actor, string) {
	return func(a *actor, argument string) {
		if !a.alone {
			a.t.Fatal("a case that injects faults needs the line: -- @alone")
		}
		action(a, argument)
	}
}

func (a *actor) number(text string) int {
	number, err := strconv.Atoi(text)
	harness.Must(a.t, err)
	return number
}

// onIndex sends a request about the case's index. In the mode copied, it has Tailrace make the index first.
func (a *actor) onIndex(method, path, body string) {
	if a.mode == copied && !a.live {
		a.goLive()
		a.sync()
	}
	a.stage.pipeline.Search.Do(a.t, method, "/"+a.indexes[0]+path, body)
}
