// Uses the page as a person does: through its controls, its text and its pixels.
const byId = id => document.getElementById(id);
const surface = byId("canvas");
const seen = [];
const see = value => seen.push(String(value).replaceAll("\n", " / "));

// `x` is a share of the width, and `depth` counts rows from the root.
function place(x, depth) {
  const box = surface.getBoundingClientRect(), offset = depth * 18 + 2;
  const hanging = byId("reverse").ariaPressed !== byId("invert").ariaPressed;
  return { x: x * box.width, y: hanging ? offset : box.height - offset - 2, box };
}

function mouse(type, x, depth) {
  const at = place(x, depth);
  surface.dispatchEvent(new MouseEvent(type, { clientX: at.box.left + at.x, clientY: at.box.top + at.y }));
}

function tipAt(x, depth) {
  mouse("mousemove", x, depth);
  return byId("tip").hidden ? "nothing" : [...byId("tip").childNodes].map(node => node.textContent).join("\n");
}

function colourAt(x, depth) {
  const at = place(x, depth);
  const [red, green, blue] = surface.getContext("2d").getImageData(at.x, at.y, 1, 1).data;
  if (green < red - 40 && green < blue - 40) return "magenta";
  if (blue < red - 40 && blue < green - 40) return green > red - 40 ? "yellow" : "orange";
  return ["red", "green", "blue"][[red, green, blue].indexOf(Math.max(red, green, blue))];
}

const press = key => document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
const treeRows = () => [...document.querySelectorAll("#tree .name")].map(name => name.textContent).join(",");

function find(text) {
  if (!byId("search").dispatchEvent(new KeyboardEvent("keydown", { key: "a", bubbles: true, cancelable: true }))) return "cannot type";
  byId("search").value = text;
  byId("search").dispatchEvent(new Event("input"));
  return byId("matched").textContent;
}

// Keys go where the focus is.
function type(...keys) {
  for (const key of keys) {
    document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key: key.replace("Shift ", ""), shiftKey: key.startsWith("Shift "), bubbles: true }));
  }
}

const shown = () => `${byId("range").textContent}: ${byId("summary").textContent}`;

// Where a second is on the map of an hour, as it opens.
function cellPlace(second) {
  const [box, strip] = ["map", "strip"].map(id => byId(id).getBoundingClientRect());
  const x = strip.left - box.left + (Math.floor(second / 30) + 0.5) * strip.width / 120;
  return { x, y: 17 + (second % 30 + 0.4) * (box.height - 18) / 30, box };
}

function onMap(type, second, keys) {
  const { x, y, box } = cellPlace(second);
  byId("map").dispatchEvent(new MouseEvent(type, { clientX: box.left + x, clientY: Math.round(box.top + y), bubbles: true, ...keys }));
}

const drag = (from, to, keys) => [["mousedown", from], ["mousemove", to], ["mouseup", to]].forEach(([type, second]) => onMap(type, second, keys));

function cellTip(second) {
  onMap("mousemove", second);
  return [...byId("tip").childNodes].map(node => node.textContent.split("\n")[0]).join("\n");
}

function cellColour(second) {
  const { x, y } = cellPlace(second), [red, green, blue] = byId("map").getContext("2d").getImageData(x, y, 1, 1).data;
  if (Math.abs(red - blue) < 15 && Math.abs(red - green) < 15) return "grey";
  return green < blue - 40 ? "magenta" : green > 150 ? "pale" : "strong";
}

// Every stack of the graph. The window cannot show them all, so these two ask the page's model.
function stacks() {
  const lines = (frame, path) => [
    ...frame.own > 0 ? [`${path.join(";")} ${frame.own}`] : [],
    ...frame.children().flatMap(child => lines(child, [...path, names[child.name]])),
  ];
  return lines(roots.false, []).sort().join(",");
}

const cellsAddUp = () => [1, 7, 1000].every(size => sumCells(size).reduce((a, b) => a + b) === whole);

function report(steps) {
  try {
    steps();
  } catch (error) {
    see(error);
  }
  document.documentElement.textContent = `\nSEEN\n${seen.join("\n")}\nSEEN\n`;
}
