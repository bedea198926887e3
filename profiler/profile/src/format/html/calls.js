// The call tree. Nodes come children first, so node n's subtree is the range from first[n] to n.
const calls = (() => {
  const text = element("nodes").textContent;
  let at = 0;
  const number = () => {
    for (let value = 0, scale = 1; ; scale *= 32) {
      const digit = text.charCodeAt(at++) - 63;
      value += (digit & 31) * scale;
      if (!(digit >= 32)) return value;
    }
  };
  const most = Math.ceil(text.length / 4);
  const ints = () => new Int32Array(most), sums = () => new Float64Array(most);
  const [name, first, parent, kind] = [ints(), ints(), ints(), ints()];
  const [own, total, ownBase, base] = [sums(), sums(), sums(), sums()];
  const mixes = new Map(), orphans = [];
  let n = 0;
  for (; at < text.length; n++) {
    name[n] = number();
    let children = number();
    total[n] = own[n] = number();
    if (settings.diff) base[n] = ownBase[n] = number();
    kind[n] = number();
    if (kind[n] === MIXED_KINDS) mixes.set(n, KINDS.map(number));
    for (first[n] = n; children > 0; children--) {
      const child = orphans.pop();
      parent[child] = n;
      first[n] = first[child];
      total[n] += total[child];
      if (settings.diff) base[n] += base[child];
    }
    orphans.push(n);
  }
  return { root: n - 1, name, first, parent, kind, own, total, ownBase, base, mixes };
})();
