// The flame graph. The canvas covers only the window, so depth and size cost nothing off screen.
const flame = (() => {
  const ROW = 18, NARROWEST_PX = 1, NARROWEST_LABEL_PX = 24, SLICE_MS = 10;
  const view = element("flame"), spacer = element("spacer"), canvas = element("canvas"), tip = element("tip");
  const context = canvas.getContext("2d");
  // By depth, boxes of { x, width, frame }. One without a frame stands for a run of narrow ones.
  let rows = [], state, timer;
  // How far from the root the last drawing was. A resized window no longer says.
  let drawnAt = 0;

  // Says whether there was another row.
  function addRow() {
    const scale = view.clientWidth / state.zoom.total, row = [];
    for (let { x, frame: parent } of rows.at(-1) ?? []) {
      let dust = null;
      for (const frame of parent ? parent.children() : []) {
        const width = frame.total * scale;
        if (width >= NARROWEST_PX) {
          row.push({ x, width, frame });
          dust = null;
        } else if (dust) dust.width += width;
        else row.push(dust = { x, width });
        x += width;
      }
    }
    return row.length > 0 && rows.push(row) > 0;
  }

  // The rows in view are laid out now, and the rest between the user's actions.
  function layOut(scrolled) {
    clearTimeout(timer);
    rows = [];
    for (let frame = state.zoom; frame && whole > 0; frame = frame.parent) rows.unshift([{ x: 0, width: view.clientWidth, frame }]);
    while (rows.length * ROW < scrolled + view.clientHeight) if (!addRow()) return;
    timer = setTimeout(function more() {
      for (const end = performance.now() + SLICE_MS; performance.now() < end; ) {
        if (view.hidden || !addRow()) return fit(distanceFromRoot());
      }
      timer = setTimeout(more);
    });
  }

  const unseen = () => view.scrollHeight - view.clientHeight;
  const distanceFromRoot = () => state.icicle ? view.scrollTop : unseen() - view.scrollTop;

  function fit(scrolled) {
    canvas.style.height = "0";
    spacer.style.height = rows.length * ROW + "px";
    view.scrollTop = state.icicle ? scrolled : unseen() - scrolled;
    draw();
  }

  const rowTop = depth => (state.icicle ? depth * ROW : spacer.offsetHeight - (depth + 1) * ROW) - view.scrollTop;

  function drawLabel(name, x, top, width) {
    const room = Math.floor((width - 6) / context.letterWidth);
    // The class and the method say more than the package.
    if (name.length > room && name[0] !== "[") name = name.replace(/^[\w$/]*\/(?!0x)/, "");
    context.fillStyle = "#10141a";
    context.fillText(name.length > room ? name.slice(0, room - 1) + "…" : name, x + 3, top + ROW - 5.5, width - 5);
  }

  function draw() {
    drawnAt = distanceFromRoot();
    const { clientWidth: width, clientHeight: height } = view, ratio = devicePixelRatio;
    Object.assign(canvas, { width: width * ratio, height: height * ratio });
    Object.assign(canvas.style, { width: width + "px", height: height + "px" });
    context.scale(ratio, ratio);
    context.font = "12px system-ui, sans-serif";
    context.letterWidth = context.measureText("java/util/HashMap.get").width / 21;
    const firstTop = rowTop(0), step = state.icicle ? ROW : -ROW;
    let aboveZoom = true;
    rows.forEach((row, depth) => {
      if (row[0].frame === state.zoom) aboveZoom = false;
      const top = firstTop + depth * step;
      if (top < -ROW || top > height) return;
      context.globalAlpha = aboveZoom ? 0.55 : 1;
      for (const { x, width, frame } of row) {
        context.fillStyle = !frame ? "#8884" : state.hits[frame.name] ? MATCH_COLOUR : frameColour(frame);
        context.fillRect(x, top, width > 3 ? width - 0.7 : width, ROW - 1);
        if (frame && width >= NARROWEST_LABEL_PX) drawLabel(names[frame.name], x, top, width);
      }
    });
  }

  function frameAt(event) {
    const y = event.clientY - canvas.getBoundingClientRect().top - rowTop(0);
    const x = event.clientX - canvas.getBoundingClientRect().left;
    const row = rows[Math.floor(y / ROW) * (state.icicle ? 1 : -1)];
    return row?.find(box => box.x <= x && x < box.x + box.width)?.frame;
  }

  function details(frame) {
    const zoomed = state.zoom.parent && frame.total <= state.zoom.total;
    const lines = [`${amount(frame.total)}, ${percent(frame.total)}` + (zoomed ? ` (${percent(frame.total, state.zoom.total)} of the zoom)` : "")];
    if (!state.reverse && frame.own > 0) lines.push(`Self: ${amount(frame.own)}, ${percent(frame.own)}`);
    if (settings.diff) {
      const change = frame.total - frame.base;
      lines.push(frame.base === 0 ? "New" : `${settings.before}: ${amount(frame.base)} (${change < 0 ? "" : "+"}${percent(change, frame.base)})`);
    } else if (frame.parent) {
      const shares = frame.kinds.map((part, kind) => part > 0 && `${KINDS[kind]} ${Math.round(100 * part / frame.total)}%`);
      lines.push(shares.filter(Boolean).join(", "));
    }
    return lines.join("\n");
  }

  function hover(event) {
    const frame = event && frameAt(event);
    tip.hidden = !frame;
    canvas.style.cursor = frame ? "pointer" : "";
    element("status").textContent = frame ? names[frame.name] : (timeline?.hint ?? "") + "Click a frame to zoom, and Ctrl-click to find its name everywhere";
    if (frame) showTip(event, names[frame.name], details(frame));
  }

  canvas.onmousemove = hover;
  canvas.onmouseleave = () => hover(null);
  canvas.onclick = event => {
    const frame = frameAt(event);
    if (!frame) return;
    if (event.ctrlKey || event.metaKey) update({ search: `^${names[frame.name].replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$` });
    else update({ zoom: frame });
  };
  view.onscroll = draw;

  // Keeps the distance from the root that the user had scrolled to, unless `fromRoot` is set.
  return function show(newState, fromRoot) {
    const scrolled = fromRoot ? 0 : drawnAt;
    state = newState;
    layOut(scrolled);
    fit(scrolled);
    hover(null);
  };
})();
