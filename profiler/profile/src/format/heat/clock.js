// Ticks as text.
const pad = (value, digits = 2) => String(value).padStart(digits, "0");

// Since the recording's start, as in 1:02:03.45.
function elapsed(ticks) {
  const millis = ticks * settings.tick, seconds = Math.floor(millis / 1000), minutes = Math.floor(seconds / 60);
  const whole = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${pad(minutes % 60)}`;
  return `${whole}:${pad(seconds % 60)}` + (millis % 1000 ? `.${pad(millis % 1000 / 10)}` : "");
}

// In at most two units, as in 5 min 43 s.
function lasting(ticks) {
  const millis = ticks * settings.tick;
  if (millis < 60e3) return millis < 1000 ? `${millis} ms` : `${millis / 1000} s`;
  const units = [[86400e3, "d"], [3600e3, "h"], [60e3, "min"], [1000, "s"]];
  const [[large, first], [small, second]] = units.filter(([size]) => millis >= size), rest = Math.floor(millis % large / small);
  return `${Math.floor(millis / large)} ${first}` + (rest ? ` ${rest} ${second}` : "");
}

// In the reader's time zone, to compare with logs.
function timeOfDay(ticks) {
  const time = new Date(settings.start + ticks * settings.tick);
  const zone = new Intl.DateTimeFormat("en-US", { timeZoneName: "short" }).formatToParts(time).at(-1).value;
  const local = new Date(time - time.getTimezoneOffset() * 60e3).toISOString();
  return `${local.slice(0, 10)} ${local.slice(11, 23)} ${zone}`;
}

const period = ({ from, to }) => `${elapsed(from)} – ${elapsed(to)} (${lasting(to - from)})`;
