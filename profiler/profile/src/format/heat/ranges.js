// Choosing ranges of time on the map. `state.range` is what the graph shows, or null for all of it,
// and `state.baseline` what that is compared with.
const timeline = (() => {
  const surface = element("map"), strip = element("strip"), EVERYTHING = { from: 0, to: settings.ticks };
  const HINT = "Drag to select a range, and Ctrl-drag to select its baseline. Double-click to zoom in. Arrows move, and Shift extends";
  // A selection runs from the cell `anchor` to the cell `cursor`.
  let matches = null, anchor = null, cursor = null, dragging = null, turned = 0;
  const join = (a, b) => ({ from: Math.min(a.from, b.from), to: Math.max(a.to, b.to) });
  const length = ({ from, to }) => to - from;

  function describe({ range, baseline }) {
    element("range").textContent = !range ? `All of ${lasting(settings.ticks)}` : range === baseline ? "Select a range to compare with" : period(range);
    element("since").textContent = `from ${timeOfDay(range?.from ?? 0)}`;
    element("baseline").textContent = baseline ? `Baseline ${period(baseline)}` : "";
    element("baseline").hidden = element("swap").disabled = !baseline;
    element("compare").ariaPressed = String(Boolean(baseline));
    element("compare").disabled = element("everything").disabled = !range && !baseline;
  }

  function select(cell, extend) {
    cursor = cell;
    if (!extend || !anchor) anchor = cell;
    heatMap.reveal(cell.from);
    update({ range: join(anchor, cursor) });
  }

  function hover(event) {
    const cell = heatMap.cellAt(event), [sum, found] = heatMap.sums(cell);
    element("status").textContent = HINT;
    element("tip").hidden = true;
    if (cell.hit) showTip(event, period(cell), amount(sum) + (matches ? `; matching, ${amount(found)}` : "") + `\n${timeOfDay(cell.from)}`);
  }

  // The graph waits for the end of a drag, so that the outline keeps up with the pointer.
  function drag(event) {
    dragging.cell = heatMap.cellAt(event);
    const ranges = { range: state.range, baseline: state.baseline, [dragging.key]: join(dragging.start, dragging.cell) };
    heatMap.reveal(dragging.cell.from);
    heatMap.show(ranges);
    describe(ranges);
  }

  surface.onmousedown = event => {
    const cell = heatMap.cellAt(event), key = event.ctrlKey || event.metaKey ? "baseline" : "range";
    if (event.button !== 0 || !cell.hit) return;
    dragging = { key, start: key === "range" && event.shiftKey && anchor || cell };
    element("tip").hidden = true;
    drag(event);
  };
  strip.onmousedown = event => {
    if (event.button !== 0) return;
    dragging = { pans: true };
    pan(event);
  };
  const pan = event => heatMap.place(settings.ticks * (event.clientX - strip.getBoundingClientRect().left) / strip.clientWidth);
  addEventListener("mousemove", event => dragging ? (dragging.pans ? pan : drag)(event) : event.target === surface && hover(event));
  addEventListener("mouseup", () => {
    const { key, start, cell } = dragging ?? {};
    dragging = null;
    if (key === "range") [anchor, cursor] = [start, cell];
    if (key) update({ [key]: join(start, cell) });
  });
  surface.onmouseleave = () => element("tip").hidden = true;
  surface.ondblclick = event => heatMap.zoom(-1, heatMap.cellAt(event).from);
  surface.addEventListener("wheel", event => {
    event.preventDefault();
    element("tip").hidden = true;
    // A touchpad sends many small turns.
    const zooms = event.ctrlKey || event.metaKey, notch = zooms ? 60 : 8;
    turned += (event.deltaX + event.deltaY) * (event.deltaMode ? 30 : 1);
    const steps = Math.trunc(turned / notch);
    turned %= notch;
    if (steps && zooms) heatMap.zoom(Math.sign(steps), heatMap.cellAt(event).from);
    else if (steps) heatMap.scroll(steps);
  }, { passive: false });

  surface.onkeydown = event => {
    const view = heatMap.inView(), cell = heatMap.cellTicks(), column = heatMap.columnTicks();
    const step = {
      ArrowUp: -cell, ArrowDown: cell, ArrowLeft: -column, ArrowRight: column,
      PageUp: -length(view), PageDown: length(view), Home: -Infinity, End: Infinity,
    }[event.key];
    if (!step || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    select(heatMap.cellOf(cursor ? cursor.from + step : Number.isFinite(step) ? view.from : step), event.shiftKey);
  };

  function nextMatch(step) {
    const cell = heatMap.nextMatch(cursor?.from ?? (step > 0 ? -1 : settings.ticks - 1 + heatMap.cellTicks()), step);
    if (cell) select(cell);
  }

  function zoom(step) {
    const { from, to } = state.range ?? heatMap.inView();
    heatMap.zoom(step, (from + to) / 2);
  }

  function setRanges(range, baseline) {
    [anchor, cursor] = range ? [range.from, range.to - 1].map(heatMap.cellOf) : [null, null];
    update({ range, baseline });
  }

  const actions = {
    finer: () => zoom(-1),
    coarser: () => zoom(1),
    everything: () => setRanges(null, null),
    compare: () => update({ baseline: state.baseline ? null : state.range }),
    swap: () => state.baseline && setRanges(state.baseline, state.range ?? EVERYTHING),
    only: () => update({ only: !state.only }),
    next: () => nextMatch(1),
  };
  for (const [id, action] of Object.entries(actions)) element(id).onclick = () => (action(), surface.focus());
  element("search").onkeydown = event => {
    if (event.key === "Enter") nextMatch(event.shiftKey ? -1 : 1);
    if (event.key === "Enter" || event.key === "Escape") surface.focus();
  };
  surface.focus();

  return {
    hint: "Drag on the map to select a time. ",
    buttons: { "+": "finer", "=": "finer", "-": "coarser", a: "everything", b: "compare", x: "swap", o: "only", n: "next" },

    // What Escape undoes once there is no search and no zoom.
    back: () => state.baseline ? update({ baseline: null }) : setRanges(null, null),

    // Gives the call tree the weights that the state asks for. Says whether they changed.
    weigh(changes) {
      const searched = "search" in changes;
      if (searched) matches = state.search ? matchingNodes(state.hits) : null;
      heatMap.show({ range: state.range, baseline: state.baseline, ...searched && { matches } });
      describe(state);
      element("only").ariaPressed = String(Boolean(state.only));
      element("only").disabled = element("next").disabled = !matches;
      if (!["range", "baseline", "only"].some(key => key in changes) && !(searched && state.only)) return false;

      const range = state.range ?? EVERYTHING, only = state.only && matches;
      sumRange(range, only, 1, calls.own, calls.total);
      // Ranges of different lengths are compared by their rates.
      if (state.baseline) sumRange(state.baseline, only, length(range) / length(state.baseline), calls.ownBase, calls.base);
      else if (settings.diff) [calls.ownBase, calls.base].forEach(sums => sums.fill(0));
      settings.diff = Boolean(state.baseline);
      settings.before = state.baseline && length(state.baseline) !== length(range) ? "Scaled baseline" : "Baseline";
      element("empty").textContent = only ? "No sample in this range matches." : "This range has no samples.";
      return true;
    },
  };
})();
