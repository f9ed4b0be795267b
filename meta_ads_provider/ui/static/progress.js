// Follows the recoveries that are under way, whoever started them and whether or not the page was reloaded since.

import { chosenClient, withClient } from "./clients.js";
import { $, airflowApi, button, count, el, fill, nameIn, range, request, runLink, set } from "./common.js";

const POLL_MS = 2000;
const NEWEST_RUNS = 20;
// A job is as far along as its most backward scope.
const JOB_STATUSES = ["claimed", "failed", "recovered", "repaired", "waived", "skipped", "unavailable"];
const cards = new Map();
// By run, what says its outcome once the warehouse has been read again.
const ended = new Map();
let followed = new Set();

const isOver = (run) => ["success", "failed"].includes(run.state);
export const jobStatus = (job) => JOB_STATUSES.find((status) => job.statuses.includes(status));

export function report(key, ...message) {
  if (!cards.has(key)) cards.set(key, $("progress").appendChild(el("div.card")));
  const dismiss = () => {
    cards.get(key).remove();
    // A run's card stays in the map, off the page, so that news of the run does not bring it back.
    if (!followed.has(key)) cards.delete(key);
  };
  cards.get(key).replaceChildren(el("div", message), set(button("✕", dismiss), { ariaLabel: "Dismiss" }));
}

export function forgetRecoveries() {
  followed = new Set();
  cards.clear();
  ended.clear();
  fill("progress");
}

export function showOutcomes(jobs) {
  for (const [runId, show] of ended) {
    const job = jobs.find((each) => each.job_id === runId);
    show(job);
    if (job) ended.delete(runId);
  }
}

// A run that ended after `readAt` is followed too, since the verdict on the page is older than its work.
export async function followRecoveries(dagId, readAt, actions) {
  try {
    const { dag_runs: runs } = await airflowApi(`dags/${dagId}/dagRuns?order_by=-id&limit=${NEWEST_RUNS}`);
    for (const run of runs.reverse()) {
      if (!isOver(run) || Date.parse(run.end_date) > Date.parse(readAt)) follow(run, actions);
    }
  } catch (error) {
    // This Airflow may have no recovery DAG, and this user may have no right to see its runs.
    if (![403, 404].includes(error.status)) report(dagId, `Recoveries cannot be followed: ${error.message}`);
  }
}

export async function follow(run, { reload, recover, accounts }) {
  const { dag_id: dagId, dag_run_id: runId } = run;
  if (followed.has(runId)) return;
  const startedIn = followed.add(runId);
  const isCurrent = () => startedIn === followed; // It is not once another client is chosen.
  const conf = run.conf ?? {};
  const path = `dags/${dagId}/dagRuns/${encodeURIComponent(runId)}`;
  const subject = conf.dry_run ? "The dry run" : "The recovery";
  let scope;
  const say = (text, ...more) => {
    if (!isCurrent()) return;
    const name = el("div", el("b", jobName(runId, conf, scope, accounts())));
    report(runId, name, `${subject} ${text} `, runLink("Open the run", dagId, runId), more);
  };
  try {
    scope = await request(withClient("api/check"), "POST", conf);
    if (chosenClient() && !scope.accounts.length) return;
    for (let shown; !isOver(run); run = await airflowApi(path)) {
      if (!isCurrent()) return;
      if (shown !== run.state) say(`is ${(shown = run.state)}.`);
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    }
    if (!conf.dry_run || run.state === "failed") {
      if (isCurrent()) ended.set(runId, (job) => say(outcome(run, job, scope)));
    } else if (scope.is_shared) {
      say("changed nothing. It also covers other clients' accounts, so its plan is not shown here.");
    } else {
      const { value } = await airflowApi(`${path}/taskInstances/verdict/xcomEntries/return_value`);
      const start = scope.may_recover && button("Carry it out…", () => recover(conf));
      say("changed nothing. This is its plan.", el("div.message", value.scopes), start);
    }
  } catch (error) {
    startedIn.delete(runId);
    return say(`can no longer be followed: ${error.message}.`);
  }
  reload();
}

function jobName(runId, conf, scope, accounts) {
  if (!scope?.accounts.length) return runId;
  const ids = scope.accounts;
  const task = conf.waive ? "Waive" : conf.from_raw ? "Rebuild" : "Fetch";
  const whose = ids.length === 1 ? nameIn(accounts, ids[0]) : count(ids.length, "account");
  return `${task} ${range(scope.first_day, scope.last_day)} · ${whose}`;
}

// A green run may have had nothing to do, and a red one may have failed only for another client.
function outcome(run, job, scope) {
  const status = job && jobStatus(job);
  if (status === "failed") return `failed: ${job.failure}.`;
  if (run.state === "failed" && (!job || status === "claimed" || !scope.is_shared)) return "failed; its verdict task says why.";
  if (!job) return "has ended; its verdict task says what it did.";
  if (["skipped", "unavailable"].includes(status)) return `changed nothing, as it skipped every day (${job.why_skipped}).`;
  const rest = job.why_skipped ? ` It skipped some days (${job.why_skipped}).` : "";
  return `${status === "waived" ? "waived the incomplete days" : "succeeded"}.${rest}`;
}
