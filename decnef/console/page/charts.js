// The console's three drawings, as SVG.

const MARGIN = { left: 40, right: 8, top: 26, bottom: 8 };
const FULL_RADIUS = 40;

function shape(name, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
  return element;
}

// Empties the chart, draws its y axis, and returns its scales.
function frame(svg, slots, top, level) {
  const { width, height } = svg.getBoundingClientRect();
  const step = (width - MARGIN.left - MARGIN.right) / slots;
  const x = (slot) => MARGIN.left + (slot + 0.5) * step;
  const y = (value) => height - MARGIN.bottom - (value / top) * (height - MARGIN.top - MARGIN.bottom);
  svg.replaceChildren();
  for (const value of [0, level, top]) {
    const ends = { x1: MARGIN.left, x2: width - MARGIN.right, y1: y(value), y2: y(value) };
    svg.append(
      shape("line", { ...ends, class: value === level ? "level" : "" }),
      shape("text", { x: 0, y: y(value) + 5 }, value.toFixed(2)),
    );
  }
  return { x, y, step };
}

export function drawFeedback(svg, trials, chance) {
  const { x, y, step } = frame(svg, Math.max(trials.length, 30), 1, chance);
  const r = Math.max(2, Math.min(6, step * 0.4));
  trials.forEach((trial, slot) => {
    if (trial.trial === 1) {
      const edge = x(slot - 0.5);
      const label = `Run ${trial.run}${trial.attempt > 1 ? `.${trial.attempt}` : ""}`;
      svg.append(
        shape("line", { x1: edge, x2: edge, y1: y(0), y2: y(1) - 24 }),
        shape("text", { x: edge + 4, y: y(1) - 12 }, label),
      );
    }
    if (trial.feedback_frozen !== null) {
      svg.append(shape("circle", { cx: x(slot), cy: y(trial.feedback_frozen), r: r + 1.5, class: "frozen" }));
    }
    svg.append(
      trial.feedback_shown === null
        ? shape("text", { x: x(slot) - 5, y: y(0) - 3, class: "rejected" }, "×")
        : shape("circle", { cx: x(slot), cy: y(trial.feedback_shown), r, class: trial.mode }),
    );
  });
}

export function drawMotion(svg, volumes, limit) {
  const top = 2 * Math.min(limit ?? 0.5, 2);
  const { x, y, step } = frame(svg, 150, top, top / 2);
  volumes.forEach(([moved, rejected], slot) => {
    const tip = y(Math.min(moved ?? (rejected ? top : 0), top));
    const bar = { x: x(slot - 0.4), y: tip, width: step * 0.8, height: y(0) - tip };
    svg.append(shape("rect", { ...bar, class: rejected ? "rejected" : "kept" }));
  });
}

// What the display last reported, not what it was told to show.
export function drawMirror(svg, state) {
  const { screen, score } = state.screen ?? { screen: "waiting", score: null };
  const stimuli = { fixation: "+", delay: "+", red_rest: "+", rest: "·", cue: state.cue };
  const captions = { neutral: "no score: neutral screen", gap: "picture", waiting: "waiting text" };
  if (!state.status.displays) {
    svg.replaceChildren(shape("text", {}, "No display connected"));
  } else if (score !== null) {
    svg.replaceChildren(
      shape("circle", { r: score * FULL_RADIUS, class: "disk" }),
      ...[state.chance, 1].map((share) => shape("circle", { r: share * FULL_RADIUS, class: "ring" })),
    );
  } else if (screen in stimuli && !(screen === "cue" && state.kind === "localiser")) {
    const colour = screen === "red_rest" ? " red" : "";
    svg.replaceChildren(shape("text", { class: `stimulus${colour}` }, stimuli[screen]));
  } else {
    svg.replaceChildren(shape("text", {}, captions[screen] ?? screen));
  }
}
