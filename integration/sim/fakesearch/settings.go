package fakesearch

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// settings are an index's, by their full names. Each is a JSON string or an array, as the engine reports it.
type settings map[string]value

var defaultSettings = settings{"index.number_of_shards": value(`"1"`), "index.number_of_replicas": value(`"1"`)}

// with gives the settings after the changes in an object. A null restores the default.
func (s settings) with(changes value) (settings, *failure) {
	changed := settings{}
	maps.Copy(changed, s)
	failed := changed.set("", changes)
	return changed, failed
}

func (s settings) set(prefix string, changes value) *failure {
	for step, v := range changes.members() {
		if v.isObject() {
			if failed := s.set(prefix+string(step)+".", v); failed != nil {
				return failed
			}
			continue
		}
		name := "index." + strings.TrimPrefix(prefix+string(step), "index.")
		if failed := checkSetting(name, v); failed != nil {
			return failed
		}
		switch {
		case v.isNull():
			delete(s, name)
		case v.isArray():
			s[name] = v
		default:
			s[name] = appendString(nil, v.String())
		}
	}
	return nil
}

func checkSetting(name string, v value) *failure {
	switch name {
	case "index.refresh_interval", "index.gc_deletes":
		if _, valid := parseDuration(v.String()); !valid && !v.isNull() {
			return illegalArgument("failed to parse setting [%s] with value [%s] as a time value", name, v)
		}
	case "index.number_of_shards":
		if v.String() != "1" {
			return unsupported("more than one shard")
		}
	case "index.number_of_replicas", "index.mapping.total_fields.limit", writeBlock.setting, floodBlock.setting:
	default:
		if !strings.HasPrefix(name, "index.analysis.") {
			return unsupported("the setting %s", name)
		}
	}
	return nil
}

func parseDuration(text string) (duration time.Duration, valid bool) {
	if text == "-1" {
		return -1, true
	}
	if days, inDays := strings.CutSuffix(text, "d"); inDays {
		number, err := strconv.Atoi(days)
		return time.Duration(number) * 24 * time.Hour, err == nil
	}
	duration, err := time.ParseDuration(text)
	return duration, err == nil
}

func (s settings) duration(name string, byDefault time.Duration) time.Duration {
	if s[name] == nil {
		return byDefault
	}
	duration, _ := parseDuration(s[name].String()) // checkSetting has accepted it
	return duration
}

func (s settings) refreshInterval() time.Duration {
	return s.duration("index.refresh_interval", time.Second)
}
func (s settings) gcDeletes() time.Duration { return s.duration("index.gc_deletes", time.Minute) }

// appendNested appends the settings as an object for each step of their names.
func (s settings) appendNested(out []byte) []byte {
	members, groups := map[string]value{}, map[string]settings{}
	for name, v := range s {
		step, rest, goesOn := strings.Cut(name, ".")
		if !goesOn {
			members[name] = v
			continue
		}
		if groups[step] == nil {
			groups[step] = settings{}
		}
		groups[step][rest] = v
	}
	for step, group := range groups {
		members[step] = group.appendNested(nil)
	}
	return appendObject(out, members)
}

func appendObject(out []byte, members map[string]value) []byte {
	return append(appendMembers(append(out, '{'), members), '}')
}

func appendMembers(out []byte, members map[string]value) []byte {
	for _, name := range slices.Sorted(maps.Keys(members)) {
		out = append(appendName(out, name), members[name]...)
	}
	return out
}

func putSettings(r *request) ([]byte, *failure) {
	indexes, failed := r.targets()
	if failed != nil {
		return nil, failed
	}
	for _, x := range indexes {
		changed, failed := x.settings.with(r.body)
		if failed != nil {
			return nil, failed
		}
		x.settings = union(defaultSettings, changed)
		if interval := changed.refreshInterval(); interval != x.shard.interval {
			x.shard.schedule(r.now, interval)
		}
		r.cluster.changed()
	}
	return acknowledged, nil
}
