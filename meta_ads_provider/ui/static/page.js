// Loads the page.

import { showClients, withClient } from "./clients.js";
import { $, el, fill, moment, request, shift } from "./common.js";
import { showCell, showGrid } from "./grid.js";
import { showPanels, showPanelsFailure } from "./panels.js";
import { followRecoveries, forgetRecoveries, showOutcomes } from "./progress.js";
import { openRecovery, recoveryDag } from "./recovery.js";
import { showVerdict } from "./verdict.js";

const DAYS_AFTER_A_JUMP = 14;
let until = null;
let newestLoad = 0;
let shown = null;
let dagId = null;

const actions = {
  reload: load,
  accounts: () => shown?.accounts ?? [],
  recover: (params, unfit) => openRecovery(dagId, params, unfit, actions),
  moveWindow(day) {
    until = day;
    return load();
  },
  async jump(account, day) {
    if (day < shown.window.first || day > shown.window.last) await actions.moveWindow(shift(day, DAYS_AFTER_A_JUMP));
    if (shown) showCell(account.account_id, day);
  },
};

function followTheme() {
  const host = parent.document.documentElement;
  const apply = () => {
    document.documentElement.style.colorScheme = ["dark", "light"].find((name) => host.classList.contains(name)) ?? "";
  };
  new MutationObserver(apply).observe(host, { attributeFilter: ["class"] });
  apply();
}

function changeClient() {
  forgetRecoveries();
  // The last client's rows and buttons must not stay beside the name of the next.
  $("coverage").hidden = $("panels").hidden = true;
  $("verdict").className = "card";
  fill("verdict", "Reading the warehouse…");
  actions.moveWindow(null);
}

async function load() {
  const thisLoad = ++newestLoad;
  const started = new Date().toISOString();
  fill("read-at", "Reading…");
  const [coverage, [activity]] = await Promise.all([
    request(withClient("api/coverage", { until })).catch((error) => error),
    Promise.allSettled([request(withClient("api/activity"))]),
  ]);
  if (thisLoad !== newestLoad) return;
  // A recovery can keep the warehouse from being read, and is followed then too.
  const source = coverage.source ?? coverage.answer?.source;
  if (source) followRecoveries((dagId = recoveryDag(source)), coverage.read_at ?? started, actions);
  if (source) showClients(source, changeClient);
  shown = coverage instanceof Error ? null : coverage;
  showOutcomes(activity.value?.jobs ?? []);
  if (!shown) return showFailure(coverage);
  for (const account of coverage.accounts) {
    account.spans = account.spans.map(([family, status, reason, first, last]) => {
      return { family, status, reason, first, last, isGap: !coverage.settled.includes(status) };
    });
    account.gaps = account.spans.filter((span) => span.isGap);
  }
  $("coverage").hidden = !coverage.accounts.length;
  $("panels").hidden = false;
  showVerdict(coverage, activity.value?.alerts ?? [], actions);
  if (coverage.accounts.length) showGrid(coverage, actions);
  if (activity.value) showPanels(activity.value, coverage, actions.recover);
  else showPanelsFailure(activity.reason);
  fill("read-at", `Read at ${moment(coverage.read_at)}`);
  showSource(coverage.source);
}

function showFailure(error) {
  $("coverage").hidden = $("panels").hidden = true;
  $("verdict").className = "card unknown";
  const title = error.answer?.title ?? "The page cannot be loaded";
  fill("verdict", el("h2", `? ${title}`), el("p", error.message), el("p.muted", "Nothing is known about coverage."));
  fill("read-at");
  showSource(error.answer?.source);
}

function showSource(source) {
  const config = source?.config ?? "none was found, so these are the defaults";
  fill("source", source && `Warehouse: ${source.warehouse} · Config: ${config}`);
}

followTheme();
$("refresh").onclick = load;
load();
