// The controls. Every change goes through `update`.
const state = {};
let roots;

// The frame under `root` with the same names on its path as `old`, or the nearest to it.
function counterpart(old, root) {
  const path = [];
  for (let frame = old; frame?.parent; frame = frame.parent) path.push(frame.name);
  for (let frame = root; ; ) {
    const name = path.pop(), child = frame.children().find(child => child.name === name && child.total > 0);
    if (!child) return frame;
    frame = child;
  }
}

function showWeights() {
  whole = calls.total[calls.root];
  roots = { false: forward(), true: reversed() };
  state.zoom = counterpart(state.zoom, roots[state.reverse]);
  element("summary").textContent = amount(whole) + (settings.diff ? `; ${settings.before.toLowerCase()}, ${amount(calls.base[calls.root])}` : "");
  element("empty").hidden = whole > 0;
}

function update(changes) {
  Object.assign(state, changes);
  document.documentElement.classList.toggle("dark", state.dark);
  if ("search" in changes) {
    state.hits = matchingNames(state.search);
    element("search").value = state.search;
  }
  const reweighed = timeline?.weigh(changes) || !roots;
  if (reweighed) showWeights();
  if (reweighed || "search" in changes) element("matched").textContent = state.search && `Matched: ${percent(matchingWeight(state.hits))}`;
  if ("reverse" in changes) state.zoom = roots[state.reverse];
  state.icicle = state.reverse !== state.inverted;
  for (const [id, key] of Object.entries(TOGGLES)) element(id).ariaPressed = String(state[key]);
  element("reset").disabled = !state.zoom.parent;
  element("invert").disabled = element("flame").hidden = state.tree;
  element("tree").hidden = !state.tree;
  element("tip").hidden = true;
  showLegend();
  (state.tree ? tree : flame)({ ...state }, ["reverse", "inverted", "tree"].some(key => key in changes));
}

function showLegend() {
  const entries = settings.diff
    ? [["Less", changeColour(-0.7)], ["Same", changeColour(0)], ["More", changeColour(0.7)], ["New", NEW_COLOUR]]
    : [1, 2, 6, 0, 4, 3, 5].map(kind => [KINDS[kind], kindColour(kind)]);
  element("legend").replaceChildren(...entries.map(([label, colour]) => {
    const entry = document.createElement("span"), swatch = document.createElement("i");
    swatch.style.background = colour;
    entry.append(swatch, label);
    return entry;
  }));
}

const TOGGLES = { "reverse": "reverse", "invert": "inverted", "show-tree": "tree", "dark": "dark" };
for (const [id, key] of Object.entries(TOGGLES)) element(id).onclick = () => update({ [key]: !state[key] });
element("reset").onclick = () => update({ zoom: roots[state.reverse] });
element("search").oninput = event => update({ search: event.target.value });
onresize = () => update({});
onkeydown = event => {
  const typing = event.target === element("search"), modified = event.ctrlKey || event.metaKey || event.altKey;
  const button = { r: "reverse", i: "invert", t: "show-tree", d: "dark", ...timeline?.buttons }[event.key.toLowerCase()];
  if (event.key === "Escape") {
    element("search").blur();
    if (state.search) update({ search: "" });
    else if (state.zoom.parent) element("reset").click();
    else timeline?.back();
  } else if (modified ? event.key === "f" : event.key === "/" && !typing) {
    event.preventDefault();
    element("search").focus();
    element("search").select();
  } else if (button && !typing && !modified) element(button).click();
};

update({
  reverse: settings.reverse, inverted: settings.inverted, tree: settings.tree, search: settings.search, range: null,
  dark: matchMedia("(prefers-color-scheme: dark)").matches,
});
