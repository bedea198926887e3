// What every other script needs.
const element = id => document.getElementById(id);
const settings = JSON.parse(element("settings").textContent);
const names = JSON.parse(element("names").textContent);
const KINDS = ["Interpreted", "Compiled", "Inlined", "Native", "C++", "Kernel", "C1 compiled"];
const MIXED_KINDS = 7;

function showTip(event, title, text) {
  const tip = element("tip"), below = event.clientY + 18;
  tip.hidden = false;
  tip.replaceChildren(Object.assign(document.createElement("b"), { textContent: title }), text);
  tip.style.left = "0";
  tip.style.top = (below + tip.offsetHeight > innerHeight ? event.clientY - 8 - tip.offsetHeight : below) + "px";
  tip.style.left = Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 4)) + "px";
}
