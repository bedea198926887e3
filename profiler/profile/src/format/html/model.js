// The two ways to look at the call tree. A frame is { name, total, own, base, kinds,
// parent, children() }. Frames are made only when they are shown, which keeps large profiles fluid.
let whole;

function newFrame(name, parent, findChildren) {
  const narrowest = whole * settings.minWidth / 100;
  let children;
  return {
    name, parent, total: 0, own: 0, base: 0, kinds: KINDS.map(() => 0),
    children: () => children ??= findChildren().filter(child => child.total >= narrowest),
  };
}

// Adds `weight` to a frame, split between kinds as node n's own weight is.
function addWeight(frame, n, weight, base) {
  frame.total += weight;
  frame.base += base;
  if (calls.kind[n] !== MIXED_KINDS) frame.kinds[calls.kind[n]] += weight;
  else calls.mixes.get(n).forEach((part, kind) => frame.kinds[kind] += part * weight / calls.total[n]);
}

// What `nodes` call, in a group for each name. A heat map has a node for each way that a method ran.
function callees(nodes) {
  const { name, first, total, base } = calls, groups = new Map();
  for (const n of nodes) {
    for (let child = n - 1; child >= first[n]; child = first[child] - 1) {
      if (total[child] > 0 || base[child] > 0) groups.get(name[child])?.push(child) ?? groups.set(name[child], [child]);
    }
  }
  return [...groups].sort(([a], [b]) => names[a] < names[b] ? -1 : names[a] > names[b] ? 1 : a - b).map(([, group]) => group);
}

function frameOfNodes(nodes, parent, findChildren) {
  const frame = newFrame(calls.name[nodes[0]], parent, () => findChildren(frame));
  for (const n of nodes) {
    addWeight(frame, n, calls.total[n], calls.base[n]);
    frame.own += calls.own[n];
  }
  return frame;
}

function forward(nodes = [calls.root], parent = null) {
  return frameOfNodes(nodes, parent, frame => callees(nodes).map(group => forward(group, frame)));
}

// Leaves first. Threads stay at the root, where they still tell stacks apart.
function reversed(top = calls.root, parent = null) {
  return frameOfNodes([top], parent, frame => {
    if (top === calls.root && settings.threads) return callees([top]).map(([n]) => reversed(n, frame));
    const walks = [];
    for (let n = calls.first[top]; n < top; n++) {
      if (calls.own[n] > 0 || calls.ownBase[n] > 0) walks.push(n, n);
    }
    return groupWalks(walks, top, frame);
  });
}

// `walks` holds pairs: a stack's leaf, and the node that the walk up that stack has reached.
function groupWalks(walks, top, parent) {
  const groups = new Map();
  for (let i = 0; i < walks.length; i += 2) {
    const leaf = walks[i], n = walks[i + 1];
    let frame = groups.get(calls.name[n]);
    if (!frame) {
      frame = newFrame(calls.name[n], parent, () => groupWalks(frame.walks, top, frame));
      frame.walks = [];
      groups.set(calls.name[n], frame);
    }
    addWeight(frame, n, calls.own[leaf], calls.ownBase[leaf]);
    if (calls.parent[n] === top) frame.own += calls.own[leaf];
    else frame.walks.push(leaf, calls.parent[n]);
  }
  return [...groups.values()].sort((a, b) => b.total - a.total);
}

function matchingNames(text) {
  let matches = name => name.includes(text);
  try {
    const pattern = new RegExp(text, text === text.toLowerCase() ? "i" : "");
    matches = name => pattern.test(name) || name.includes(text);
  } catch {
    // Half-typed patterns, and names such as `byte[`, are searched as they are.
  }
  return names.map((name, id) => id > 0 && text !== "" && matches(name));
}

// The weight of the stacks that hold any of the names.
function matchingWeight(hits) {
  let weight = 0;
  for (let n = calls.root; n >= 0; n--) {
    if (!hits[calls.name[n]]) continue;
    weight += calls.total[n];
    n = calls.first[n];
  }
  return weight;
}

const numberFormat = new Intl.NumberFormat("en-US", { maximumFractionDigits: 1 });
const count = value => numberFormat.format(value);
const percent = (part, of = whole) => (100 * part / (of || 1)).toFixed(2) + "%";

function amount(value) {
  const { unit } = settings;
  const [step, units] = unit === "ns" ? [1000, ["µs", "ms", "s"]] : [1024, ["KiB", "MiB", "GiB", "TiB"]];
  const power = Math.min(Math.floor(Math.log(Math.abs(value) || 1) / Math.log(step)), units.length);
  if ((unit === "ns" || unit === "bytes") && power > 0) return `${(value / step ** power).toFixed(1)} ${units[power - 1]}`;
  return `${count(value)} ${unit === "samples" && value === 1 ? "sample" : unit}`;
}

// Hue, saturation and lightness by kind, close to the colours that Java flame graphs have long used.
const KIND_COLOURS = [[100, 45, 80], [125, 55, 60], [180, 50, 62], [2, 78, 72], [55, 65, 62], [30, 90, 62], [78, 65, 64]];
const MATCH_COLOUR = "#f079e6", NEW_COLOUR = "#f3d64e";
const isDark = () => document.documentElement.classList.contains("dark");

function kindColour(kind, shift = 0) {
  const [hue, saturation, lightness] = KIND_COLOURS[kind];
  return `hsl(${hue} ${saturation - (isDark() ? 12 : 0)}% ${lightness + shift - (isDark() ? 7 : 0)}%)`;
}

// From -1, gone, to 1, all new.
function changeColour(change) {
  return `hsl(${change > 0 ? 4 : 215} ${Math.min(90, Math.abs(change) * 600)}% ${(isDark() ? 72 : 88) - Math.abs(change) * (isDark() ? 12 : 28)}%)`;
}

function frameColour(frame) {
  if (settings.diff) {
    return frame.base === 0 ? NEW_COLOUR : changeColour((frame.total - frame.base) / Math.max(frame.total, frame.base));
  }
  if (!frame.parent) return isDark() ? "#8c96a3" : "#ccd2da";
  // Neighbours differ a little, and a name always looks the same.
  return kindColour(frame.kinds.indexOf(Math.max(...frame.kinds)), frame.name * 37 % 9 - 4);
}
