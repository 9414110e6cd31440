// The parts of the API's replies that the page uses. Package report defines them.

interface Latency { p50_seconds: number; p95_seconds: number; p99_seconds: number }
interface Stage { name: string; lag_seconds: number | null; hidden?: boolean; latency: Latency | null }

interface Job {
  kind: string; reason?: string; problem?: string; phase?: string; since?: string; stale: boolean;
  done: number; total: number; rows_per_second: number; seconds_left: number | null;
}

interface Tenants { count: number; waiting_count: number; waiting: { database: string; table: string; reason: string }[] | null }

interface IndexStatus {
  table: string; state: string; lag_seconds: number | null; bottleneck: string | null;
  backlog: number; documents_per_second: number; parked: number; problem?: string; jobs?: Job[];
  written: number; parked_in_new_index?: number; held_removals: number; held_reason?: string; notes?: string[];
  drift: number; verified_at?: string; tenants?: Tenants;
  spot_check: { checked: number; differed: number; at: string | null };
}

interface Status {
  state: string; lag_seconds: number | null; bottleneck: string | null; diagnosis: string; notes: string[];
  catch_up_seconds: number | null; backlog: number; changes_per_second: number; documents_per_second: number;
  stages: Stage[]; indexes: Record<string, IndexStatus>; paused: Record<string, string>; version: string; time: string;
  target: { reachable: boolean; problem: string };
  source: {
    reachable: boolean; problem?: string; position: string; bytes_behind: number | null; replica: boolean; purge_in_seconds: number | null;
  };
  log: {
    uncommitted_bytes: number; undispatched_bytes: number; disk_bytes: number; disk_limit_bytes: number;
    append_latency: Latency | null;
  };
}

type Column = (number | null)[];
interface LagHistory {
  times: number[]; step_seconds: number; stages: Record<string, Column>; outages: string[];
  changes_per_second: Column; documents_per_second: Column;
}

interface QueueRow {
  group: string; topic: string; queue: number; owner: string; throttled: boolean; lag_seconds: number;
  appended: number; dispatched: number; pulled: number; finished: number;
}

interface Parked { index: string; id: string; reason: string; at?: string }
interface Passage { name: string; passed: boolean; by?: string; hidden?: boolean }
interface Change { op: string; version: number; topic: string; queue: number; offset: number; stages: Passage[]; summary: string; outcome: string }
interface Trace { index: string; id: string; document: string; summary: string; changes: Change[]; parked?: string }
interface IndexEvent { at: string; text: string; trouble: boolean; count: number }

interface Field { path: string; mysql: string | null; index: string | null; differs?: boolean; ignored?: boolean; cut?: boolean }
interface Comparison {
  index: string; id: string; document: string; duplicated?: boolean; parked?: string; rejection?: string;
  fields: Field[]; differing: number; omitted: number;
}

// Package explanation defines these.
interface Mapping { properties?: Record<string, Mapping> }
interface Query { entry?: string; sql: string; reads: { table: string; index?: string; scan: boolean }[] | null }
interface Explanation {
  mapping: Mapping; queries: Query[] | null; warnings: { text: string; fix?: string }[] | null;
  tables: { table: string; text: string; lookups?: Query[]; cascades?: { text: string }[] }[] | null;
}

// Package operation defines these.
interface Update { phase?: string; done?: number; total?: number; problem?: string; outcome?: Outcome; error?: string }
interface Outcome {
  index: string; live: string; previous?: string[]; parked: number; held_removals: number; held_reason?: string; only_parked?: boolean;
  checked?: number; missing?: number; stale?: number; extra?: number; repaired?: number; remaining?: number;
  examples?: { id: string; kind: string }[];
}
