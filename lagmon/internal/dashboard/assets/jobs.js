// The progress of a copy or another job.

import { h } from "./dom.js";
import { count, span } from "./format.js";

/** @param {Job} job */
export function jobProgress(job) {
  const counts = !job.phase || job.phase === "copying" || job.phase === "comparing";
  const rows = `${count(job.done)}${job.total > job.done ? ` of about ${count(job.total)}` : ""} rows`;
  const parts = [
    `${job.kind}: ${[job.phase, counts && rows].filter(Boolean).join(", ")}`,
    counts && job.rows_per_second >= 1 && `${count(job.rows_per_second)}/s`,
    job.seconds_left !== null && `${span(job.seconds_left)} left`,
  ];
  return [
    job.total > 0 && h("progress", { value: job.done, max: Math.max(job.total, job.done), "aria-label": `${job.kind} progress` }),
    h("small", { title: job.reason ?? "" }, parts.filter(Boolean).join(" · ")),
    job.problem && h("small", { class: "error" }, job.problem),
  ];
}
