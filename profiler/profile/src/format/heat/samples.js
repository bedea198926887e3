// The call tree and its events, from the bits that samples.rs describes. A method has a node for
// each way that it ran. Node n's subtree is the range from first[n] to n.
const { calls, events } = (() => {
  const GUESS_BITS = 20, ROOT = 0;
  const text = element("nodes").textContent;
  let at = 0, word = 0, left = 0;
  function bit() {
    if (left === 0) {
      word = text.charCodeAt(at++) - 63;
      left = 6;
    }
    return word >> --left & 1;
  }
  function number(usual) {
    let size = usual, value = 1;
    while (bit()) size++;
    for (; size > 0; size--) value = value * 2 + bit();
    return value - (1 << usual);
  }
  const log2 = value => 31 - Math.clz32(value || 1);

  const symbols = [];
  for (let count = number(0), name = 0; symbols.length < count; ) {
    name += bit();
    symbols.push({ name, kind: number(2), callees: Int32Array.from({ length: number(1) }, () => number(log2(count))) });
  }

  const ints = size => new Int32Array(size), sums = size => new Float64Array(size);
  const { nodes } = settings, root = nodes - 1;
  const [name, first, parent, kind] = [ints(nodes), ints(nodes), ints(nodes), new Uint8Array(nodes)];
  const [node, tick, span, value] = [ints, ints, ints, sums].map(make => make(settings.events));
  const guesses = ints(1 << GUESS_BITS), path = [root], callers = [ROOT, ROOT, ROOT];
  const mix = (hash, back) => Math.imul(hash ^ callers[callers.length - back], 0x9e3779b1);
  let n = root, e = 0;

  function readFrames() {
    for (let dropped = number(3); dropped > 0; dropped--) {
      first[path.pop()] = n;
      callers.pop();
    }
    for (;;) {
      const context = mix(mix(mix(0, 1), 2), 3) >>> 32 - GUESS_BITS;
      if (bit()) guesses[context] = number(1);
      const symbol = symbols[callers[callers.length - 1]].callees[guesses[context]];
      if (!symbol) return;
      parent[--n] = path[path.length - 1];
      name[n] = symbols[symbol].name;
      kind[n] = symbols[symbol].kind;
      path.push(n);
      callers.push(symbol);
    }
  }

  function readEvents() {
    const count = number(1), weighted = bit(), usual = log2(Math.floor(settings.ticks / (count + 1)));
    for (let end = e + count, time = 0, lastValue = 1, lastSpan = 0; e < end; e++) {
      tick[e] = time += number(usual);
      if (weighted && bit()) {
        lastValue = number(4);
        lastSpan = number(0);
      }
      node[e] = n;
      value[e] = lastValue;
      span[e] = lastSpan;
    }
  }

  while (n > 0) {
    readFrames();
    readEvents();
  }
  const [own, total, ownBase, base] = [sums(nodes), sums(nodes), sums(nodes), sums(nodes)];
  return { calls: { root, name, first, parent, kind, own, total, ownBase, base }, events: { node, tick, span, value } };
})();

// How much of event e came before `time`. One with a span is `value` evenly spaced samples.
function before(e, time) {
  const offset = time - events.tick[e], span = events.span[e], value = events.value[e];
  return offset <= 0 ? 0 : offset > span ? value : Math.ceil(offset * (value - 1) / span);
}

// By node, whether its stack has a frame whose name is among the `hits`.
function matchingNodes(hits) {
  const { root, name, parent } = calls, matches = new Uint8Array(root + 1);
  for (let n = root - 1; n >= 0; n--) matches[n] = matches[parent[n]] | hits[name[n]];
  return matches;
}

// Sums the events of a range of ticks into the tree. With `only`, just those of its nodes.
function sumRange({ from, to }, only, scale, own, total) {
  const { node, tick, span } = events, { root, parent } = calls;
  own.fill(0);
  for (let e = 0; e < node.length; e++) {
    if (tick[e] >= to || tick[e] + span[e] < from || (only && !only[node[e]])) continue;
    own[node[e]] += (before(e, to) - before(e, from)) * scale;
  }
  total.set(own);
  for (let n = 0; n < root; n++) total[parent[n]] += total[n];
}

// Sums the events by cells of `size` ticks.
function sumCells(size, only) {
  const { node, tick, span, value } = events, cells = new Float64Array(Math.ceil(settings.ticks / size));
  for (let e = 0; e < node.length; e++) {
    if (only && !only[node[e]]) continue;
    if (span[e] === 0) cells[Math.floor(tick[e] / size)] += value[e];
    else for (let done = 0, cell = -1; done < value[e]; ) {
      cell = Math.max(cell + 1, Math.floor((tick[e] + span[e] * done / (value[e] - 1 || 1)) / size));
      const next = before(e, (cell + 1) * size);
      cells[cell] += next - done;
      done = next;
    }
  }
  return cells;
}
