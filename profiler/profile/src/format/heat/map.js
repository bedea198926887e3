// The map of time, and the strip above it that shows the whole recording. Time runs down each
// column, then to the right. Only the cells in view are drawn.
const heatMap = (() => {
  const LEFT = 58, TOP = 17, NARROWEST = 8, WIDEST = 120, FEWEST_COLUMNS = 12, LABEL_PX = 76;
  // Milliseconds in a cell, and cells in a column, which then lasts a round time.
  const SCALES = [[10, 20], [20, 25], [50, 20], [100, 20], [200, 25], [500, 20], [1e3, 30], [2e3, 30], [5e3, 24], [1e4, 30], [3e4, 30], [6e4, 30], [12e4, 30], [6e5, 24], [36e5, 24]];
  const ROUND_SECONDS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400, 432000, 864000];
  const surface = element("map"), strip = element("strip");
  const levels = SCALES.filter(([millis]) => millis % settings.tick === 0).map(([millis, rows]) => {
    const size = millis / settings.tick;
    return { size, rows, columns: Math.ceil(settings.ticks / size / rows) };
  });
  const room = () => Math.max(NARROWEST, surface.clientWidth - LEFT);
  const fits = level => level.columns * NARROWEST <= room();
  const overall = () => levels.find(fits) ?? levels.at(-1);
  const coarsest = () => levels.findLast(level => level.columns >= FEWEST_COLUMNS) ?? levels[0];
  // Cells of one sample or none show chance, not load.
  const samples = events.span.reduce((sum, span, e) => sum + (span > 0 ? events.value[e] : 1), 0);
  const isSparse = level => level.columns >= 3 * FEWEST_COLUMNS && samples * level.size < settings.ticks;
  // `column` is the first in view. `shown` has the ranges to outline, and the nodes that match.
  let level = levels.find(level => fits(level) && !isSparse(level)) ?? overall(), column = 0, shown = {};
  const cellWidth = () => Math.max(NARROWEST, Math.min(WIDEST, room() / level.columns));
  const cellHeight = () => (surface.clientHeight - TOP - 1) / level.rows;
  const columnsInView = () => Math.min(level.columns, Math.floor(room() / cellWidth() + 1e-6));
  const columnTicks = () => level.size * level.rows;

  // A few extreme cells must not turn all others pale, so the hottest colour starts below them.
  function heatOf(cells) {
    const busy = cells.filter(value => value > 0), step = Math.ceil(busy.length / 20000);
    const sorted = busy.filter((_, index) => index % step === 0).sort();
    return { cells, top: sorted[Math.floor(sorted.length * 0.995)] ?? 0 };
  }

  const heat = of => of.heat ??= heatOf(sumCells(of.size));
  const matchHeat = of => shown.matches && (of.matchHeat ??= heatOf(sumCells(of.size, shown.matches)));

  // `share` is from 0 to 1. While there is a search, matches have its colour and the rest is grey.
  function colour(share, tone) {
    const hue = { heat: isDark() ? 8 + 36 * share : 46 - 44 * share, match: 305, grey: 215 }[tone];
    const depth = tone === "grey" ? share * 0.3 : tone === "match" ? 0.06 + share * 0.94 : share;
    return `hsl(${hue} ${tone === "grey" ? 8 : 82}% ${isDark() ? 17 + depth * 47 : 91 - depth * 52}%)`;
  }

  function penFor(canvas) {
    Object.assign(canvas, { width: canvas.clientWidth * devicePixelRatio, height: canvas.clientHeight * devicePixelRatio });
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    return pen;
  }

  const themed = name => getComputedStyle(surface).getPropertyValue(name);
  const outlines = () => [[shown.baseline, themed("--baseline")], [shown.range, themed("--range")]].filter(([range]) => range);
  const xOf = index => LEFT + Math.round((index - column) * cellWidth());
  const yOf = row => TOP + Math.round(row * cellHeight());

  function drawCells(pen) {
    const { rows } = level, all = heat(level), found = matchHeat(level), blank = themed("--panel");
    const rowTops = Array.from({ length: rows + 1 }, (_, row) => yOf(row));
    for (let index = column, end = column + columnsInView(); index < end; index++) {
      const x = xOf(index), width = xOf(index + 1) - x - 1;
      for (let row = 0, cell = index * rows; row < rows && cell < all.cells.length; row++, cell++) {
        const [{ cells, top }, tone] = found?.cells[cell] > 0 ? [found, "match"] : [all, found ? "grey" : "heat"];
        pen.fillStyle = cells[cell] > 0 ? colour(Math.min(1, cells[cell] / top), tone) : blank;
        pen.fillRect(x, rowTops[row], width, rowTops[row + 1] - rowTops[row] - 1);
      }
    }
  }

  function drawAxes(pen) {
    const millis = columnTicks() * settings.tick, seconds = LABEL_PX / cellWidth() * millis / 1000;
    const every = (ROUND_SECONDS.find(round => round >= seconds && round * 1000 % millis === 0) ?? 0) * 1000 / millis || 10;
    pen.fillStyle = themed("--dim");
    for (let index = Math.ceil(column / every) * every, end = column + columnsInView(); index < end; index += every) {
      pen.fillRect(xOf(index), 4, 1, TOP - 6);
      pen.fillText(elapsed(index * columnTicks()), xOf(index) + 4, TOP - 5);
    }
    pen.textAlign = "right";
    for (let row = 0; row < level.rows; row += level.rows === 24 ? 6 : level.rows === 30 ? 10 : 5) {
      pen.fillText("+" + (row ? lasting(row * level.size) : 0), LEFT - 6, yOf(row) + 8);
    }
  }

  // A range is the end of one column, whole ones, and the start of another.
  function outline(pen, { from, to }, stroke) {
    const [first, last] = [Math.floor(from / level.size), Math.ceil(to / level.size) - 1];
    const [left, right] = [first, last].map(cell => Math.floor(cell / level.rows));
    const [top, bottom, ceiling, floor] = [first % level.rows, last % level.rows + 1, 0, level.rows].map(yOf);
    const [x0, x1, x2, x3] = [left, left + 1, right, right + 1].map(index => Math.max(-9, Math.min(xOf(index), surface.clientWidth + 9)));
    const corners = left === right
      ? [[x0, top], [x1, top], [x1, bottom], [x0, bottom]]
      : [[x0, top], [x1, top], [x1, ceiling], [x3, ceiling], [x3, bottom], [x2, bottom], [x2, floor], [x0, floor]];
    pen.beginPath();
    corners.forEach(([x, y]) => pen.lineTo(x - 0.5, y - 0.5));
    pen.closePath();
    for (const [lineWidth, strokeStyle] of [[4, themed("--back")], [2, stroke]]) Object.assign(pen, { lineWidth, strokeStyle }).stroke();
  }

  function drawStrip() {
    const pen = penFor(strip), { clientWidth: width, clientHeight: height } = strip, of = overall();
    const x = ticks => width * ticks / settings.ticks, found = matchHeat(of);
    for (const [{ cells }, fill] of [[heat(of), colour(found ? 1 : 0.5, found ? "grey" : "heat")], ...found ? [[found, colour(0.7, "match")]] : []]) {
      const each = Math.ceil(2 * cells.length / width), bars = new Float64Array(Math.ceil(cells.length / each));
      cells.forEach((value, cell) => bars[Math.floor(cell / each)] += value);
      const tallest = Math.max(...bars) || 1;
      pen.fillStyle = fill;
      bars.forEach((value, bar) => {
        const [left, right] = [bar, bar + 1].map(edge => Math.round(x(edge * each * of.size)));
        pen.fillRect(left, height, right - left, -Math.ceil((height - 4) * value / tallest));
      });
    }
    outlines().forEach(([{ from, to }, fillStyle], row) => {
      Object.assign(pen, { fillStyle }).fillRect(x(from), 3 * row, Math.max(3, x(to - from)), 3);
    });
    if (columnsInView() === level.columns) return;
    Object.assign(pen, { strokeStyle: themed("--text"), lineWidth: 1.5 });
    pen.strokeRect(x(column * columnTicks()), 1, Math.max(3, x(columnsInView() * columnTicks())), height - 2);
  }

  function draw() {
    column = Math.max(0, Math.min(column, level.columns - columnsInView()));
    const pen = penFor(surface), found = matchHeat(level), tone = found ? "match" : "heat";
    drawCells(pen);
    drawAxes(pen);
    pen.beginPath();
    pen.rect(LEFT - 2, 0, xOf(column + columnsInView()) - LEFT + 3, surface.clientHeight);
    pen.clip();
    for (const [range, stroke] of outlines()) outline(pen, range, stroke);
    drawStrip();
    element("ramp").style.background = `linear-gradient(to right, ${[0, 0.5, 1].map(share => colour(share, tone))})`;
    element("scale").textContent = `${amount((found ?? heat(level)).top)} per ${lasting(level.size)}${found ? ", matching" : ""}`;
    element("finer").disabled = level === levels[0];
    element("coarser").disabled = level.size >= coarsest().size;
  }

  const cellOf = tick => {
    const from = Math.floor(Math.max(0, Math.min(tick, settings.ticks - 1)) / level.size) * level.size;
    return { from, to: Math.min(from + level.size, settings.ticks) };
  };

  return {
    cellOf,
    cellTicks: () => level.size,
    columnTicks,
    inView: () => ({ from: column * columnTicks(), to: (column + columnsInView()) * columnTicks() }),
    sums: ({ from }) => [heat(level), matchHeat(level)].map(of => of?.cells[from / level.size]),

    show(changes) {
      if ("matches" in changes) levels.forEach(level => level.matchHeat = null);
      Object.assign(shown, changes);
      draw();
    },

    // The nearest cell to the pointer, and whether the pointer is on it.
    cellAt(event) {
      const box = surface.getBoundingClientRect();
      const across = Math.floor((event.clientX - box.left - LEFT) / cellWidth());
      const down = Math.floor((event.clientY - box.top - TOP) / cellHeight());
      const row = Math.max(0, Math.min(down, level.rows - 1)), tick = ((column + across) * level.rows + row) * level.size;
      return { ...cellOf(tick), hit: down === row && across >= 0 && across < columnsInView() && tick < settings.ticks };
    },

    // The first cell with a match after, or before, the cell of `tick`.
    nextMatch(tick, step) {
      const cells = matchHeat(level)?.cells ?? [];
      for (let cell = Math.floor(tick / level.size) + step; cell in cells; cell += step) {
        if (cells[cell] > 0) return cellOf(cell * level.size);
      }
    },

    // Brings `tick` to that share of the width.
    place(tick, share = 0.5) {
      column = Math.floor(tick / columnTicks() - share * columnsInView() + 0.5);
      draw();
    },

    scroll(columns) {
      column += columns;
      draw();
    },

    reveal(tick) {
      const wanted = Math.floor(tick / columnTicks());
      column = Math.max(wanted - columnsInView() + 1, Math.min(column, wanted));
    },

    // A step of -1 makes cells shorter. `tick` stays where it is, if it is in view.
    zoom(step, tick) {
      if (step > 0 && level.size >= coarsest().size) return;
      const share = (tick / columnTicks() - column) / columnsInView();
      level = levels[levels.indexOf(level) + step] ?? level;
      this.place(tick, share > 0.1 && share < 0.9 ? share : 0.5);
    },
  };
})();
