// Draws each state that the session sends. The page keeps nothing of its own, so a reload loses nothing.

import { drawFeedback, drawMirror, drawMotion } from "./charts.js";

const $ = (id) => document.getElementById(id);
const fixed = (value, unit = "") => (value === null || value === undefined ? "–" : value.toFixed(2).replace("-0.00", "0.00") + unit);
const CLOCKS = { triggers: "locked to triggers", emulator: "locked to the emulator", volumes: "no triggers: locked to files" };
const drawn = new Map();
let socket;
let finished = false;

function element(name, text, className = "") {
  return Object.assign(document.createElement(name), { textContent: text, className });
}

// Rebuilding a part only when its data changes keeps clicks, selections and scrolling alive.
function whenChanged(part, data, draw) {
  const key = JSON.stringify([data, innerWidth, $("motion").clientHeight]);
  if (drawn.get(part) !== key) draw();
  drawn.set(part, key);
}

function send(command) {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(command));
}

function headline({ phase, run, n_runs, attempt }) {
  const name = `${run} of ${n_runs}${attempt > 1 ? `, attempt ${attempt}` : ""}`;
  return { starting: "Starting: do not scan yet", waiting: `Ready for run ${name}`, held: `On hold before run ${name}`, running: `Run ${name}`, finished: "Session complete" }[phase];
}

function showSchedule({ schedule, status, kind }) {
  const between = ["waiting", "held"].includes(status.phase);
  const chips = schedule.map((mode, position) => {
    const done = position + 1 < status.run || status.phase === "finished";
    const when = done ? "done" : position + 1 === status.run ? "current" : "";
    const chip = element("button", `${position + 1} ${mode}`, `${mode} ${when}`);
    chip.disabled = done || !between;
    chip.onclick = () => {
      const other = mode === "static" ? "adaptive" : "static";
      if (confirm(`Make run ${position + 1} ${other}?`)) send({ action: "swap", schedule: schedule.with(position, other) });
    };
    const item = element("li", "");
    item.append(chip);
    return item;
  });
  $("schedule").replaceChildren(...(kind === "localiser" ? [] : chips));
}

function showFigures(state) {
  const { status, adapted, earnings } = state;
  const running = status.phase === "running";
  const texts = {
    phase: headline(status),
    about: [state.subject, `day ${state.day}`, state.kind === "localiser" ? "localiser" : state.protocol, state.blinded && "blinded", state.simulated && "SIMULATED"].filter(Boolean).join(" · "),
    trial: running ? `${status.trial} / ${status.n_trials}` : "–",
    mode: running && !status.trial ? "warm-up and baseline" : "",
    volumes: `${status.volumes} / ${status.triggers}`,
    clock: CLOCKS[status.clock] ?? (status.n_volumes ? `scan ${status.n_volumes} volumes` : ""),
    lag: fixed(status.lag_s, " s"),
    moved: fixed(running ? state.motion.at(-1)?.[0] : null, " mm"),
    rejected: `${state.rejected} rejected in the run`,
    drift: fixed(adapted?.drift_f1),
    version: `decoder version ${adapted?.version ?? 0}${state.frozen ? ", frozen" : ""}`,
    inflation: fixed(adapted?.inflation),
    decision: adapted ? `Last update: ${adapted.action.replace("_", " ")} (${adapted.reason})` : "",
    earned: fixed(earnings.day, ` ${earnings.currency}`),
    "earned-run": `${fixed(earnings.run)} in this run`,
  };
  for (const [id, text] of Object.entries(texts)) $(id).textContent = text;
  $("pay").hidden = !earnings.paid;
}

function showControls({ status, frozen, adapted, protocols }) {
  const between = ["waiting", "held"].includes(status.phase);
  const button = (action) => document.querySelector(`[data-action=${action}]`);
  button("arm").disabled = status.phase !== "held";
  button("hold").disabled = status.phase !== "waiting";
  button("repeat").disabled = !between || status.run === 1 || status.attempt > 1;
  button("abort").disabled = status.phase !== "running";
  button("freeze").hidden = frozen;
  button("unfreeze").hidden = !frozen;
  $("roll-back").querySelector("button").disabled = !adapted?.version;
  $("swap").querySelector("button").disabled = !between;
  whenChanged("protocols", protocols, () => $("swap").protocol.replaceChildren(...protocols.map((name) => new Option(name))));
}

function show(state) {
  const { status, alarms, log } = state;
  finished = status.phase === "finished";
  document.body.className = [status.phase, state.kind, state.blinded && "blinded", alarms.length && "alarmed"].filter(Boolean).join(" ");
  document.title = `${alarms.length ? "ALARM · " : ""}decnef console`;
  whenChanged("alarms", alarms, () => $("alarms").replaceChildren(...alarms.map((text) => element("p", text))));
  showFigures(state);
  showControls(state);
  whenChanged("schedule", [state.schedule, status.run, status.phase], () => showSchedule(state));
  whenChanged("log", log.at(-1), () => $("log").replaceChildren(...log.toReversed().map(([, text]) => element("li", text))));
  whenChanged("feedback", state.trials, () => drawFeedback($("feedback"), state.trials, state.chance));
  whenChanged("motion", state.motion, () => drawMotion($("motion"), state.motion, state.motion_limit_mm));
  drawMirror($("mirror"), state);
}

function connect() {
  socket = new WebSocket(`ws://${location.host}/live${location.search}`);
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    if (message.type === "state") show(message);
    if (message.type === "image") $("image").src = `data:image/png;base64,${message.png}`;
    if (message.type === "reply") $("reply").textContent = message.error ?? "";
  };
  socket.onclose = () => {
    setTimeout(connect, 1000);
    if (finished) return;
    document.body.className += document.body.matches(".offline") ? "" : " offline alarmed";
    drawn.delete("alarms");
    $("phase").textContent = "Not connected";
    $("alarms").replaceChildren(element("p", "decnef is not answering. If it has stopped, run the same command again: the session resumes. From another computer, open the address with its token."));
  };
}

for (const button of document.querySelectorAll("[data-action]")) {
  const { action, confirm: question } = button.dataset;
  button.onclick = () => (!question || confirm(question)) && send({ action });
}

function onSubmit(id, command) {
  $(id).onsubmit = (event) => {
    event.preventDefault();
    command(event.target);
  };
}
onSubmit("roll-back", ({ version }) => confirm(`Roll back to version ${version.value}?`) && send({ action: "roll_back", version: Number(version.value) }));
onSubmit("swap", ({ protocol }) => confirm(`Swap to ${protocol.value}?`) && send({ action: "swap", protocol: protocol.value }));
onSubmit("note", (form) => {
  send({ action: "note", text: form.text.value });
  if (socket.readyState === WebSocket.OPEN) form.reset();
});

connect();
